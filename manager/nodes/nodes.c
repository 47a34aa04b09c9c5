#include "manager/nodes/nodes.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/nodes/hearing.h"
#include "manager/nodes/judging.h"

struct nodes {
    struct jobs *jobs;
    struct standings *standings;
    struct hearing *hearing;
    struct judging *judging;
};

static int follow_write(void *context, struct write *write, struct error *error)
{
    const struct nodes *nodes = context;
    if (write->request->verb != WRITE_DELETE ||
        !text_equal(write->object.resource->key, "workerclusters.ferry.dev"))
        return 0;
    return standings_delete_cluster(nodes->standings, object_name(write->object.body), error);
}

struct nodes *nodes_create(struct jobs *jobs, const struct clusters *clusters, struct error *error)
{
    struct standings *standings = standings_create(jobs_store(jobs), jobs_scheduler(jobs), error);
    if (!standings)
        return NULL;
    struct nodes *nodes = memory_allocate(sizeof *nodes);
    *nodes = (struct nodes){jobs, standings, hearing_create(jobs, clusters, standings),
                            judging_create(jobs, standings)};
    objects_add_hook(jobs_objects(jobs), (struct write_hook){nodes, .stored = follow_write});
    return nodes;
}

void nodes_destroy(struct nodes *nodes)
{
    if (!nodes)
        return;
    objects_remove_hooks(jobs_objects(nodes->jobs), nodes);
    judging_destroy(nodes->judging);
    hearing_destroy(nodes->hearing);
    standings_destroy(nodes->standings);
    free(nodes);
}

const struct standing_row *nodes_find(const struct nodes *nodes, const char *cluster,
                                      const char *node)
{
    return standings_find(nodes->standings, cluster, node);
}

const struct standing_row *nodes_next(const struct nodes *nodes, const char *cluster,
                                      const char *node)
{
    return standings_next(nodes->standings, cluster, node);
}

struct node_counts nodes_count(const struct nodes *nodes, const char *cluster)
{
    return standings_count(nodes->standings, cluster);
}

/* The node's place under the cap may go to another, and jobs may have been waiting for it. */
static int save_ruling(struct nodes *nodes, struct standing_row *row, struct error *error)
{
    row->suspect_since = CLOCK_NEVER;
    standings_hasten_turn(nodes->standings, row->cluster);
    rounds_wake(jobs_rounds(nodes->jobs));
    return standings_save(nodes->standings, row, error);
}

int nodes_exclude(struct nodes *nodes, const char *cluster, const char *node, const char *user,
                  const char *reason, struct error *error)
{
    struct standing_row *row = standings_use(nodes->standings, cluster, node);
    if (row->excluded_at == CLOCK_NEVER) {
        row->excluded_at = clock_steady();
    } else if (!*reason) {
        return 0;
    }
    text_replace(&row->excluded_by, user);
    text_replace(&row->excluded_for, reason);
    return save_ruling(nodes, row, error);
}

int nodes_include(struct nodes *nodes, const char *cluster, const char *node, struct error *error)
{
    struct standing_row *row = standings_find(nodes->standings, cluster, node);
    if (!row)
        return 0;
    evidence_list_release(&row->evidence);
    row->excluded_at = CLOCK_NEVER;
    return save_ruling(nodes, row, error);
}

struct standing_row nodes_copy(const struct nodes *nodes, const char *cluster, const char *node)
{
    const struct standing_row *row = nodes_find(nodes, cluster, node);
    struct standing_row copy = {.cluster = text_copy(cluster),
                                .node = text_copy(node),
                                .excluded_at = row ? row->excluded_at : CLOCK_NEVER};
    if (!row)
        return copy;
    copy.excluded_by = text_copy(row->excluded_by);
    copy.excluded_for = text_copy(row->excluded_for);
    for (size_t index = 0; index < row->evidence.count; index++)
        evidence_list_add(&copy.evidence, &row->evidence.items[index]);
    return copy;
}

int nodes_put_back(struct nodes *nodes, struct standing_row *copy, struct error *error)
{
    struct standing_row *row = standings_use(nodes->standings, copy->cluster, copy->node);
    standing_row_release(row);
    *row = *copy;
    *copy = (struct standing_row){0};
    return save_ruling(nodes, row, error);
}
