#include "manager/nodes/hearing.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "manager/nodes/suspicion.h"

enum {
    /* Of one attempt that has succeeded. */
    MOST_PODS = 2000,
    MOST_CREDITS = 64,
    LONGEST_SUMMARY = 400
};

struct hearing {
    struct jobs *jobs;
    const struct clusters *clusters;
    struct standings *standings;
    struct track_records *records;
    /* An agent may see that a job has failed before it sees which pod did, and by then the job is
     * gone. So these are the shapes of such attempts, by ID, for as long as they are charged. */
    struct map *unexplained;
};

static unsigned uses_of(const struct attempt_row *attempt)
{
    unsigned uses = 0;
    const char *first_node = NULL;
    for (size_t index = 0; index < attempt->pods.count && index < MOST_PODS && !uses; index++) {
        const char *node = attempt->pods.items[index].node;
        if (node && first_node && !text_equal(node, first_node))
            uses = NODE_USE_NETWORK;
        first_node = first_node ? first_node : node;
    }
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++) {
        const struct pod_set_placement *set = &attempt->placement.pod_sets[index];
        /* The pods of one that has failed may be gone already. */
        if (set->node_count > 1)
            uses |= NODE_USE_NETWORK;
        for (size_t item = 0; item < set->requests.count; item++)
            if (set->requests.items[item].amount > 0 &&
                name_is_extended_resource(set->requests.items[item].resource))
                uses |= NODE_USE_DEVICES;
    }
    return uses;
}

static struct track_run run_of(const struct attempt_row *attempt, const char *node)
{
    return (struct track_run){attempt->cluster, node, attempt->life.placed_at, clock_steady()};
}

static int save(struct hearing *hearing, struct standing_row *row, struct error *error)
{
    if (row->suspect_since != CLOCK_NEVER ||
        suspicion_points(&row->evidence) >= SUSPICION_THRESHOLD)
        standings_hasten_turn(hearing->standings, row->cluster);
    return standings_save(hearing->standings, row, error);
}

/* Clears the node with the fewest points, and among those the one that was accused first. */
static int make_room(struct hearing *hearing, const char *cluster, struct error *error)
{
    const struct map *accused = standings_accused(hearing->standings, cluster);
    if (map_size(accused) < NODES_MOST_ACCUSED)
        return 0;
    struct standing_row *least = NULL;
    MAP_EACH (struct standing_row, row, accused)
        if (!least || suspicion_points(&row->evidence) < suspicion_points(&least->evidence))
            least = row;
    if (!least)
        return 0;
    evidence_list_release(&least->evidence);
    return save(hearing, least, error);
}

static int hear_failure(struct hearing *hearing, const struct attempt_row *attempt,
                        const struct pod_failure *failure, const char *shape, struct error *error)
{
    char summary[LONGEST_SUMMARY];
    struct evidence evidence = {.uses = uses_of(attempt),
                                .job_id = attempt->job_id,
                                .namespace = attempt->namespace,
                                .name = attempt->name,
                                .job_kind = attempt->kind,
                                .shape = (char *)shape,
                                .summary = summary};
    if (!suspicion_classify(failure, &evidence.kind))
        return 0;
    SCOPED_FREE char *description = pod_failure_describe(failure);
    text_store(summary, sizeof summary, description);
    const struct track_run run = run_of(attempt, failure->node);
    struct standing_row *row = standings_find(hearing->standings, run.cluster, run.node);
    if (row && row->evidence.count > 0)
        return suspicion_hear_failure(hearing->records, &row->evidence, &evidence, &run)
                   ? save(hearing, row, error)
                   : 0;
    SCOPED(evidence_list_release) struct evidence_list first = {0};
    if (!suspicion_hear_failure(hearing->records, &first, &evidence, &run))
        return 0;
    if (make_room(hearing, run.cluster, error) < 0)
        return -1;
    row = standings_use(hearing->standings, run.cluster, run.node);
    evidence_list_add(&row->evidence, first.items);
    return save(hearing, row, error);
}

static bool speaks_for_node(const struct attempt_row *attempt, const struct pod_status *pod)
{
    return pod->node && pod->phase != POD_FAILED && !pod->node_problem &&
           !(attempt->first_failure && text_equal(attempt->first_failure->node, pod->node));
}

static void destroy_set(struct map **set)
{
    map_destroy(*set, NULL);
}

static int hear_success(struct hearing *hearing, const struct attempt_row *attempt,
                        const char *shape, struct error *error)
{
    const struct map *accused = standings_accused(hearing->standings, attempt->cluster);
    SCOPED(destroy_set) struct map *credited = map_create();
    unsigned uses = uses_of(attempt);
    bool is_noted = false;
    for (size_t index = 0; index < attempt->pods.count && index < MOST_PODS; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (!speaks_for_node(attempt, pod))
            continue;
        if (!is_noted) {
            const struct track_run run = run_of(attempt, pod->node);
            suspicion_note_success(hearing->records, attempt->namespace, shape, &run);
            is_noted = true;
        }
        struct standing_row *row = map_get(accused, pod->node);
        if (!row || map_get(credited, pod->node) || map_size(credited) == MOST_CREDITS ||
            !suspicion_hear_success(&row->evidence, uses))
            continue;
        map_put(credited, pod->node, hearing);
        if (save(hearing, row, error) < 0)
            return -1;
    }
    return 0;
}

/* Where a node was lost, the first pod to fail is often a peer on a sound one. */
static const struct pod_failure *find_cause(const struct attempt_row *attempt,
                                            const struct cluster_facts *cluster)
{
    bool could_not_recover = attempt->life.recoveries_left <= 0 &&
                             clock_steady() - attempt->incident_at <= cluster->recovery_timeout;
    return attempt->incident && (lifecycle_is_recovery(attempt->life.cause) || could_not_recover)
               ? attempt->incident
               : attempt->first_failure;
}

static bool has_failed(const struct lifecycle_attempt *life)
{
    return life->progress == JOB_FAILED || lifecycle_is_recovery(life->cause);
}

static int follow_failed_attempt(struct hearing *hearing, const struct job_change *change,
                                 struct error *error)
{
    const struct attempt_row *attempt = &change->attempt->row;
    SCOPED_FREE char *shape = map_remove(hearing->unexplained, attempt->id);
    if (!shape && change->job && !has_failed(&change->step.attempt_before))
        shape = text_copy(change->job->row.shape);
    const struct cluster *cluster = clusters_find(hearing->clusters, attempt->cluster);
    if (!shape || !cluster || !cluster->declared)
        return 0;
    const struct pod_failure *failure = find_cause(attempt, &cluster->facts);
    if (failure && failure->kind != POD_FAILURE_TOLD_TO_END)
        return hear_failure(hearing, attempt, failure, shape, error);
    if (attempt->life.charged)
        map_put(hearing->unexplained, attempt->id, TAKE(shape));
    return 0;
}

static int record(void *context, const struct job_change *change, struct error *error)
{
    struct hearing *hearing = context;
    if (change->type != JOB_STEPPED || !change->attempt)
        return 0;
    const struct job_step *step = &change->step;
    bool has_succeeded = step->attempt_after.progress == JOB_SUCCEEDED;
    if (!has_succeeded && has_failed(&step->attempt_after))
        return follow_failed_attempt(hearing, change, error);
    /* A failure may have been rolled back, or a stop overtaken. */
    free(map_remove(hearing->unexplained, change->attempt->row.id));
    if (!has_succeeded || step->attempt_before.progress == JOB_SUCCEEDED || !change->job)
        return 0;
    return hear_success(hearing, &change->attempt->row, change->job->row.shape, error);
}

struct hearing *hearing_create(struct jobs *jobs, const struct clusters *clusters,
                               struct standings *standings)
{
    struct hearing *hearing = memory_allocate(sizeof *hearing);
    *hearing = (struct hearing){jobs, clusters, standings, track_records_create(), map_create()};
    stream_subscribe(jobs_stream(jobs), (struct stream_subscriber){hearing, .record = record});
    return hearing;
}

void hearing_destroy(struct hearing *hearing)
{
    stream_unsubscribe(jobs_stream(hearing->jobs), hearing);
    track_records_destroy(hearing->records);
    map_destroy(hearing->unexplained, free);
    free(hearing);
}
