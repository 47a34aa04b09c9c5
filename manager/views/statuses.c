#include "manager/views/statuses.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/views/budget_events.h"

#define INTERVAL (CLOCK_SECOND / 5)
enum {
    MOST_ORPHANS_SHOWN = 100,
    STEP_STATUSES = 16
};

struct statuses {
    struct jobs *jobs;
    struct clusters *clusters;
    struct orphans *orphans;
    int64_t next_pass; /* monotonic */
};

static void date_conditions(json_t *status, const json_t *object)
{
    const json_t *old = tree_get(object, "status", "conditions");
    TREE_EACH_ITEM (condition, tree_get(status, "conditions")) {
        const json_t *before = tree_find(old, "type", tree_string(condition, "type"));
        bool same = text_equal(tree_string(before, "status"), tree_string(condition, "status"));
        tree_set_string(condition,
                        same ? tree_string(before, "lastTransitionTime")
                             : clock_format(clock_now()).text,
                        "lastTransitionTime");
        tree_set(condition, json_incref(tree_get(object, "metadata", "generation")),
                 "observedGeneration");
    }
}

static void add_contact(const struct statuses *statuses, const char *name, json_t *status)
{
    const struct cluster *cluster = clusters_find(statuses->clusters, name);
    if (!cluster)
        return;
    tree_set_string(status, clusters_agent_version(cluster), "agentVersion");
    if (!cluster->facts.online && cluster->last_heard)
        tree_set_string(status, clock_format(cluster->last_heard).text, "lastHeard");
    size_t count = orphans_count(statuses->orphans, name);
    if (count > 0) {
        tree_set(status, json_integer((json_int_t)count), "orphanCount");
        tree_set(status, orphans_describe(statuses->orphans, name, "", MOST_ORPHANS_SHOWN),
                 "orphans");
    }
}

struct writing {
    const struct statuses *statuses;
    struct error *error;
    int result;
};

static void write_status(void *context, const char *kind, const char *namespace, const char *name,
                         json_t *status)
{
    struct writing *writing = context;
    struct objects *objects = jobs_objects(writing->statuses->jobs);
    const struct resource *resource = resource_by_kind(NULL, kind);
    SCOPED(object_release) struct object object = {0};
    if (writing->result < 0 || !resource)
        return;
    writing->result = objects_find(objects, resource, namespace, name, &object, writing->error);
    if (writing->result <= 0)
        return;
    date_conditions(status, object.body);
    if (text_equal(kind, "WorkerCluster"))
        add_contact(writing->statuses, name, status);
    if (tree_equal(status, tree_get(object.body, "status")))
        return;
    writing->result = budget_events_write(objects, object.body, status, writing->error);
    tree_set(object.body, json_incref(status), "status");
    if (writing->result == 0)
        writing->result = objects_put(objects, &object, writing->error);
}

static int do_duty(void *context, int64_t *again, struct error *error)
{
    struct statuses *statuses = context;
    if (clock_monotonic() < statuses->next_pass) {
        *again = statuses->next_pass;
        return 0;
    }
    struct writing writing = {statuses, error, 0};
    if (scheduler_collect_statuses(jobs_scheduler(statuses->jobs), STEP_STATUSES, write_status,
                                   &writing))
        *again = ROUNDS_AT_ONCE;
    else
        statuses->next_pass = clock_monotonic() + INTERVAL;
    return writing.result < 0 ? -1 : 0;
}

struct statuses *statuses_create(struct jobs *jobs, struct clusters *clusters,
                                 struct orphans *orphans)
{
    struct statuses *statuses = memory_allocate(sizeof *statuses);
    *statuses = (struct statuses){jobs, clusters, .orphans = orphans};
    rounds_add(jobs_rounds(jobs), (struct duty){DUTY_AFTER_PLACING, do_duty, statuses});
    return statuses;
}

void statuses_destroy(struct statuses *statuses)
{
    rounds_remove(jobs_rounds(statuses->jobs), statuses);
    free(statuses);
}
