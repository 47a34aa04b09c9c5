#include "manager/views/accounting.h"

#include "manager/usage/goodput.h"

struct metering_span accounting_span_before(const struct job_change *change)
{
    return metering_span_until(&change->attempt->row, change->placement_before,
                               change->step.event.now);
}

int64_t accounting_submitted_at(const json_t *origin, int64_t otherwise)
{
    int64_t date = 0;
    return clock_parse(tree_string(origin, "metadata", "creationTimestamp"), &date)
               ? clock_instant_of(date)
               : otherwise;
}

static int record_placement(struct store *store, const struct job_change *change,
                            struct error *error)
{
    const struct attempt_row *attempt = &change->attempt->row;
    const struct job_usage_row row = {
        .job_id = attempt->job_id,
        .kind = attempt->kind,
        .namespace = attempt->namespace,
        .name = attempt->name,
        .queue = attempt->placement.cluster_queue ? attempt->placement.cluster_queue : "",
        .submitted_at = accounting_submitted_at(change->manifest, change->job->row.life.since),
        .changed_at = attempt->life.placed_at,
        .attempt = attempt->id,
        .attempts = attempt->number,
        .shape = change->job->row.shape,
        .times = change->job->row.times};
    return job_usage_table_place(store, &row, error);
}

static int record_span(struct store *store, struct metering_span span, bool is_last,
                       struct error *error)
{
    const struct metering_total total = metering_sum(&span);
    struct job_usage_sums sums = {.gpu = total.gpu, .cpu = total.cpu};
    if (is_last)
        goodput_add_attempt(&sums.time, span.attempt, span.end);
    if (metering_record(store, &span, error) < 0)
        return -1;
    return job_usage_table_add(store, span.attempt->job_id, &sums, is_last ? span.end : CLOCK_NEVER,
                               error);
}

static int record_step(struct store *store, const struct job_change *change, struct error *error)
{
    const struct job_step *step = &change->step;
    if (step->event.type == EVENT_PLACE)
        return record_placement(store, change, error);
    if (step->effects.release &&
        record_span(store, metering_last_span(&change->attempt->row, step->event.now), true,
                    error) < 0)
        return -1;
    if (!change->job || !job_state_is_finished(step->job_after.state))
        return 0;
    return job_usage_table_conclude(store, change->job->row.id,
                                    job_state_name(step->job_after.state), step->event.now, error);
}

static int record_inheritance(struct store *store, const struct job_change *change,
                              struct error *error)
{
    const struct job *job = change->job;
    if (change->attempt && change->attempt->row.life.charged &&
        record_placement(store, change, error) < 0)
        return -1;
    return job_state_is_finished(job->row.life.state)
               ? job_usage_table_conclude(store, job->row.id, job_state_name(job->row.life.state),
                                          clock_steady(), error)
               : 0;
}

int accounting_record(struct store *store, const struct job_change *change, struct error *error)
{
    if (change->type == JOB_STEPPED)
        return record_step(store, change, error);
    if (change->type == JOB_INHERITED && change->job)
        return record_inheritance(store, change, error);
    if (change->type == JOB_RECHARGED)
        return record_span(store, accounting_span_before(change), false, error);
    if (change->type == JOB_REMOVED && change->job && change->job->row.life.attempts > 0)
        return job_usage_table_conclude(store, change->job->row.id, "Deleted", clock_steady(),
                                        error);
    return 0;
}
