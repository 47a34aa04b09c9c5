#include "manager/views/counting.h"

#include <stdlib.h>

#include "manager/metrics/metrics.h"

struct counting {
    struct store *store;
    json_t *resizes; /* those of the open transaction, each as [cluster, reason] */
};

static void follow_commit(void *context, const struct error *failure)
{
    struct counting *counting = context;
    TREE_EACH_ITEM (resize, failure ? NULL : counting->resizes)
        metrics_count(METRIC_RESIZES, tree_as_string(json_array_get(resize, 0)),
                      tree_as_string(json_array_get(resize, 1)));
    json_array_clear(counting->resizes);
}

struct counting *counting_create(struct store *store)
{
    struct counting *counting = memory_allocate(sizeof *counting);
    *counting = (struct counting){store, json_array()};
    store_on_commit(store, follow_commit, counting);
    return counting;
}

void counting_destroy(struct counting *counting)
{
    store_forget(counting->store, counting);
    json_decref(counting->resizes);
    free(counting);
}

void counting_note_recharge(struct counting *counting, const struct job_change *change)
{
    if (change->reason)
        json_array_append_new(counting->resizes,
                              json_pack("[ss]", change->attempt->row.cluster, change->reason));
}

static double seconds_between(int64_t start, int64_t end)
{
    return (double)(end - start) / CLOCK_SECOND;
}

void counting_note_step(const struct job_step *step)
{
    const struct lifecycle_attempt *before = &step->attempt_before;
    const struct lifecycle_attempt *after = &step->attempt_after;
    if (step->event.type == EVENT_PLACE) {
        metrics_observe(METRIC_WAIT_SECONDS, step->cluster_queue, NULL,
                        seconds_between(step->job_after.since, after->placed_at));
        return;
    }
    if (after->started_at != before->started_at)
        metrics_observe(METRIC_START_SECONDS, step->cluster, NULL,
                        seconds_between(after->placed_at, after->started_at));
    if (after->cause != before->cause) {
        metrics_count(METRIC_STOPPED_ATTEMPTS, step->cluster, lifecycle_cause_name(after->cause));
        if (after->cause == CAUSE_PREEMPTED)
            metrics_count(METRIC_PREEMPTIONS, step->cluster_queue, NULL);
    }
    if (step->job_after.recoveries > step->job_before.recoveries)
        metrics_count(METRIC_RECOVERIES, step->cluster, lifecycle_cause_name(after->cause));
    /* No step has a job after the one that finishes it. */
    if (step->has_job && job_state_is_finished(step->job_after.state))
        metrics_count(METRIC_FINISHED_JOBS, step->cluster_queue,
                      job_state_name(step->job_after.state));
}
