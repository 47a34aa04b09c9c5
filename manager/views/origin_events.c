#include "manager/views/origin_events.h"

#include "common/base/text.h"
#include "manager/views/origin_status.h"

static int add_event(struct jobs *jobs, const json_t *origin, bool warning, const char *reason,
                     const char *message, struct error *error)
{
    return objects_add_event(jobs_objects(jobs), origin, warning ? "Warning" : "Normal", reason,
                             message, error);
}

static char *describe_placement(struct jobs *jobs, const struct job_change *change)
{
    const struct attempt_row *attempt = &change->attempt->row;
    const char *home = change->job->row.home;
    const char *notice = jobs_cluster(jobs, attempt->cluster)->description.notice;
    long long skipped = attempt->placement.skipped_pods;
    struct buffer text = {0};
    buffer_format(&text, "Attempt %lld placed on cluster %s, charged to %s",
                  (long long)attempt->number, attempt->cluster, change->step.cluster_queue);
    if (skipped > 0)
        buffer_format(&text, "; it skips %lld finished pod%s", skipped, skipped == 1 ? "" : "s");
    if (*home && !text_equal(home, attempt->cluster))
        buffer_format(&text, "; it could not start on cluster %s, where what it stored stays",
                      home);
    if (notice)
        buffer_format(&text, "; %s", notice);
    return buffer_take(&text);
}

static int tell_of_state(struct jobs *jobs, const struct job_change *change, const json_t *origin,
                         struct error *error)
{
    enum job_state state = change->step.job_after.state;
    const char *reason = job_state_name(state);
    SCOPED_FREE char *message = origin_status_describe(change);
    SCOPED_FREE char *text = NULL;
    if (state == JOB_PLACED) {
        text = describe_placement(jobs, change);
    } else if (state == JOB_RUNNING || origin_status_has_outcome(change)) {
        bool explained = state == JOB_FAILED && *message;
        text = text_format("%s on cluster %s%s%s", reason, change->step.cluster,
                           explained ? ": " : "", explained ? message : "");
    } else if (state == JOB_FAILED) {
        text = text_copy(message);
    } else if (job_state_is_waiting(change->step.job_before.state)) {
        reason = state == JOB_HELD ? "Held" : "Resumed";
        text =
            text_copy(state == JOB_HELD ? "Held; `ferry resume` queues it again" : "Queued again");
    }
    return text ? add_event(jobs, origin, state == JOB_FAILED, reason, text, error) : 0;
}

static int tell_of_staleness(struct jobs *jobs, const struct attempt_row *attempt,
                             const json_t *origin, struct error *error)
{
    bool is_stale = attempt->stale_since != CLOCK_NEVER;
    SCOPED_FREE char *text =
        is_stale ? text_format("Cluster %s was last heard from at %s, so this status is stale",
                               attempt->cluster, clock_format(attempt->stale_since).text)
                 : text_format("Cluster %s is back in touch", attempt->cluster);
    return add_event(jobs, origin, is_stale, is_stale ? "ClusterLost" : "ClusterReturned", text,
                     error);
}

int origin_events_write(struct jobs *jobs, const struct job_change *change, const json_t *origin,
                        struct error *error)
{
    if (change->type == JOB_WARNING)
        return add_event(jobs, origin, true, change->reason, change->message, error);
    if (change->type == JOB_RECHARGED)
        return add_event(jobs, origin, false, change->reason, change->message, error);
    if (change->type == JOB_STALENESS)
        return tell_of_staleness(jobs, &change->attempt->row, origin, error);
    const struct job_step *step = &change->step;
    if (step->effects.stopping &&
        add_event(jobs, origin, step->attempt_after.cause != CAUSE_HELD,
                  change->attempt->row.reason, change->attempt->row.message, error) < 0)
        return -1;
    return step->job_after.state == step->job_before.state
               ? 0
               : tell_of_state(jobs, change, origin, error);
}
