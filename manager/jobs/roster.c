#include "manager/jobs/roster.h"

#include <stdlib.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"
#include "manager/store/work_table.h"

struct node {
    struct roster_entry entry;
    struct whole_job *whole; /* NULL while it waits and nobody has it open */
    RB_ENTRY(node) link;
};

struct whole_job {
    struct job job;
    struct roster *roster;
    struct node *node; /* NULL once it has been retired */
    size_t openings;
};

static int compare_nodes(const struct node *left, const struct node *right)
{
    return (left->entry.id > right->entry.id) - (left->entry.id < right->entry.id);
}

RB_HEAD(nodes, node);
SEARCH_TREE_FUNCTIONS(nodes, node, link, compare_nodes)

struct roster {
    struct store *store;
    struct scheduler *scheduler;
    struct shapes *shapes;
    const struct map *clusters;
    struct nodes nodes;
    size_t gated;
    size_t awaiting;
};

struct roster *roster_create(struct store *store, struct scheduler *scheduler,
                             struct shapes *shapes, const struct map *clusters)
{
    struct roster *roster = memory_allocate(sizeof *roster);
    *roster = (struct roster){store, scheduler, shapes, .clusters = clusters};
    return roster;
}

static void free_whole(struct whole_job *whole)
{
    if (whole)
        job_row_release(&whole->job.row);
    free(whole);
}

static void free_node(void *item)
{
    struct node *node = item;
    free_whole(node->whole);
    free(node);
}

void roster_destroy(struct roster *roster)
{
    SEARCH_TREE_DESTROY(nodes, &roster->nodes, free_node);
    free(roster);
}

static struct node *find_node(const struct roster *roster, int64_t id)
{
    return RB_FIND(nodes, (struct nodes *)&roster->nodes, &(struct node){.entry.id = id});
}

const struct roster_entry *roster_find(const struct roster *roster, int64_t id)
{
    return (const struct roster_entry *)find_node(roster, id);
}

const struct roster_entry *roster_next(const struct roster *roster, int64_t id)
{
    return (const struct roster_entry *)RB_NFIND(nodes, (struct nodes *)&roster->nodes,
                                                 &(struct node){.entry.id = id + 1});
}

size_t roster_count_gated(const struct roster *roster)
{
    return roster->gated;
}

size_t roster_count_awaiting(const struct roster *roster)
{
    return roster->awaiting;
}

static struct job *open_node(struct roster *roster, struct node *node, struct job_row *row)
{
    node->whole = memory_allocate(sizeof *node->whole);
    *node->whole =
        (struct whole_job){.job.row = *row, .roster = roster, .node = node, .openings = 1};
    *row = (struct job_row){0};
    return &node->whole->job;
}

struct job *roster_add(struct roster *roster, struct job_row *row)
{
    struct node *node = memory_allocate(sizeof *node);
    node->entry.id = row->id;
    RB_INSERT(nodes, &roster->nodes, node);
    return open_node(roster, node, row);
}

int roster_open(struct roster *roster, int64_t id, struct job **job, struct error *error)
{
    struct node *node = find_node(roster, id);
    if (!node)
        return 0;
    if (node->whole) {
        node->whole->openings++;
        *job = &node->whole->job;
        return 0;
    }
    SCOPED(job_row_release) struct job_row row = {0};
    int found = job_table_find(roster->store, id, &row, error);
    if (found == 0)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: job %lld is missing",
                         (long long)id);
    if (found > 0)
        *job = open_node(roster, node, &row);
    return found < 0 ? -1 : 0;
}

void roster_close(struct job **job)
{
    struct whole_job *whole = (struct whole_job *)*job;
    *job = NULL;
    if (!whole || --whole->openings > 0)
        return;
    if (whole->node && (whole->job.attempt || !job_state_is_waiting(whole->job.row.life.state)))
        return;
    if (whole->node)
        whole->node->whole = NULL;
    free_whole(whole);
}

static void dequeue(struct roster *roster, struct roster_entry *entry)
{
    if (entry->queued)
        scheduler_job_remove(roster->scheduler, TAKE(entry->queued));
}

static void enqueue(struct roster *roster, struct roster_entry *entry, const struct job_row *job)
{
    struct scheduler *scheduler = roster->scheduler;
    const struct scheduler_arrival arrival = {
        .id = job->id,
        .since = job->life.since,
        .submitted_at = job->submitted_at,
        .run = job_run_terms(job->times, job->life.time_used, entry->shape->active_seconds)};
    entry->queued = scheduler_job_add(scheduler, entry->shape->handle, &arrival);
    if (*job->home)
        scheduler_job_prefer(scheduler, entry->queued, job->home);
    for (size_t index = 0; index < job->avoidance_count; index++) {
        const struct avoidance_row *avoidance = &job->avoidances[index];
        scheduler_job_avoid(scheduler, entry->queued, avoidance->cluster, avoidance->until,
                            avoidance->reason);
    }
    for (size_t index = 0; index < job->avoided_node_count; index++) {
        const struct avoided_node *avoided = &job->avoided_nodes[index];
        if (avoided->until > clock_steady())
            scheduler_job_avoid_node(scheduler, entry->queued, avoided->cluster, avoided->node,
                                     avoided->until);
    }
    if (job->life.goes_first)
        scheduler_job_put_first(scheduler, entry->queued);
    SCOPED_FREE char *gate = job_describe_gate(
        job, job->awaited_cluster ? map_get(roster->clusters, job->awaited_cluster) : NULL);
    if (gate)
        scheduler_job_gate(scheduler, entry->queued, gate);
}

static void count_gates(struct roster *roster, struct roster_entry *entry, bool gate, bool awaits)
{
    roster->gated = roster->gated - entry->has_gate + gate;
    roster->awaiting = roster->awaiting - entry->awaits_cluster + awaits;
    entry->has_gate = gate;
    entry->awaits_cluster = awaits;
}

static void follow_row(struct whole_job *whole)
{
    struct roster_entry *entry = &whole->node->entry;
    const struct job_row *row = &whole->job.row;
    entry->state = row->life.state;
    count_gates(whole->roster, entry, row->gate, row->awaited_cluster);
    if (row->life.state != JOB_PENDING)
        dequeue(whole->roster, entry);
    else if (!entry->queued)
        enqueue(whole->roster, entry, row);
}

static int read_shape_if_waiting(struct whole_job *whole, struct error *error)
{
    return job_state_is_waiting(whole->job.row.life.state)
               ? shapes_read(whole->roster->shapes, whole->node->entry.shape, error)
               : 0;
}

int roster_load(struct roster *roster, struct job_row *row, struct error *error)
{
    if (find_node(roster, row->id))
        return 0;
    struct shared_shape *shape = shapes_use_stored(roster->shapes, row->shape);
    SCOPED(roster_close) struct job *job = roster_add(roster, row);
    struct whole_job *whole = (struct whole_job *)job;
    whole->node->entry.shape = shape;
    if (read_shape_if_waiting(whole, error) < 0)
        return -1;
    follow_row(whole);
    return 0;
}

void roster_join(struct job *job, struct attempt *attempt)
{
    struct whole_job *whole = (struct whole_job *)job;
    const struct attempt_row *row = &attempt->row;
    SCOPED_FREE char *kind = text_format("%s/%s", row->api_version, row->kind);
    shapes_introduce(whole->roster->shapes, whole->node->entry.shape, row->namespace, kind);
    job->attempt = attempt;
    attempt->job = job;
}

/* Gives the shape that it had, which may be NULL. */
static struct shared_shape *remove_node(struct roster *roster, struct node *node)
{
    struct shared_shape *shape = node->entry.shape;
    struct whole_job *whole = node->whole;
    dequeue(roster, &node->entry);
    count_gates(roster, &node->entry, false, false);
    RB_REMOVE(nodes, &roster->nodes, node);
    free(node);
    if (!whole)
        return shape;
    whole->node = NULL;
    if (whole->job.attempt)
        TAKE(whole->job.attempt)->job = NULL;
    if (whole->openings == 0)
        free_whole(whole);
    return shape;
}

void roster_forget(struct roster *roster, int64_t id)
{
    struct node *node = find_node(roster, id);
    struct shared_shape *shape = node ? remove_node(roster, node) : NULL;
    if (shape)
        shapes_forget(roster->shapes, shape);
}

int roster_retire(struct job *job, struct error *error)
{
    struct whole_job *whole = (struct whole_job *)job;
    struct roster *roster = whole->roster;
    int64_t id = job->row.id;
    if (shapes_drop(roster->shapes, remove_node(roster, whole->node), error) < 0 ||
        work_table_delete(roster->store, id, error) < 0)
        return -1;
    return job_table_delete(roster->store, id, error);
}

int roster_set_shape(struct job *job, const struct shape *shape, struct error *error)
{
    struct whole_job *whole = (struct whole_job *)job;
    struct roster *roster = whole->roster;
    struct roster_entry *entry = &whole->node->entry;
    struct shared_shape *old = entry->shape;
    struct shared_shape *new = shapes_use(roster->shapes, shape, error);
    if (!new)
        return -1;
    bool differs = new != old;
    if (differs)
        dequeue(roster, entry);
    entry->shape = new;
    text_store(job->row.shape, sizeof job->row.shape, new->digest);
    return old && shapes_drop(roster->shapes, old, error) < 0 ? -1 : differs;
}

const struct shared_shape *roster_shape(const struct job *job)
{
    return ((const struct whole_job *)job)->node->entry.shape;
}

int roster_read_shape(const struct job *job, struct error *error)
{
    const struct whole_job *whole = (const struct whole_job *)job;
    return shapes_read(whole->roster->shapes, whole->node->entry.shape, error);
}

void roster_dequeue(struct job *job)
{
    struct whole_job *whole = (struct whole_job *)job;
    dequeue(whole->roster, &whole->node->entry);
}

void roster_requeue(struct job *job)
{
    roster_dequeue(job);
    follow_row((struct whole_job *)job);
}

int roster_save(struct job *job, struct error *error)
{
    struct whole_job *whole = (struct whole_job *)job;
    if (read_shape_if_waiting(whole, error) < 0)
        return -1;
    follow_row(whole);
    return job_table_save(whole->roster->store, &job->row, error);
}

void roster_note_placed(struct roster *roster, int64_t id)
{
    find_node(roster, id)->entry.queued = NULL;
}
