#include "manager/views/counting.h"

#include "manager/metrics/metrics.h"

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
    /* No step has a job after the one that finishes it. */
    if (step->has_job && job_state_is_finished(step->job_after.state))
        metrics_count(METRIC_FINISHED_JOBS, step->cluster_queue,
                      job_state_name(step->job_after.state));
}
