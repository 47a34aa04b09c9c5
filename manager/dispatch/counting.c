#include "manager/dispatch/counting.h"

#include "manager/metrics/metrics.h"

static double seconds_between(int64_t start, int64_t end)
{
    return (double)(end - start) / CLOCK_SECOND;
}

static const char *queue_of_attempt(const struct attempt_row *attempt)
{
    return tree_string(attempt->placement, "clusterQueue");
}

void counting_note_step(const struct record *record, const struct lifecycle_attempt *before,
                        const struct lifecycle_event *event)
{
    const struct attempt_row *attempt = &record->attempt;
    const struct lifecycle_attempt *life = &attempt->life;
    if (event->type == EVENT_PLACE) {
        metrics_observe(METRIC_WAIT_SECONDS, queue_of_attempt(attempt), NULL,
                        seconds_between(record->job.life.since, life->placed_at));
        return;
    }
    if (life->started_at != before->started_at)
        metrics_observe(METRIC_START_SECONDS, attempt->cluster, NULL,
                        seconds_between(life->placed_at, life->started_at));
    if (life->cause != before->cause) {
        metrics_count(METRIC_STOPPED_ATTEMPTS, attempt->cluster, lifecycle_cause_name(life->cause));
        if (life->cause == CAUSE_PREEMPTED)
            metrics_count(METRIC_PREEMPTIONS, queue_of_attempt(attempt), NULL);
    }
    /* A record has a job only until the step that finishes it. */
    if (record->has_job && job_state_is_finished(record->job.life.state))
        metrics_count(METRIC_FINISHED_JOBS, queue_of_attempt(attempt),
                      job_state_name(record->job.life.state));
}
