#include "manager/jobs/record_refusals.h"

#include "common/base/text.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/record.h"
#include "manager/jobs/recording.h"
#include "manager/jobs/roster.h"
#include "manager/jobs/transition.h"
#include "manager/store/record_table.h"

/* No order has left, so it is as if its cluster had refused it. */
static int call_off(struct jobs *jobs, struct job *job, const char *cause, struct error *error)
{
    SCOPED_FREE char *words = text_format("the attached cluster refused its record: %s", cause);
    const struct transition transition = {
        .event = {.type = EVENT_REPORT,
                  .report = {.mirror = MIRROR_REFUSED, .progress = JOB_PLACED, .quiet = true}},
        .words = words};
    return transition_apply(jobs, job, job->attempt, &transition, error);
}

int record_refusals_give_way(struct jobs *jobs, int64_t origin_id, const char *cause,
                             struct error *error)
{
    SCOPED(record_row_release) struct record_row row = {0};
    SCOPED(roster_close) struct job *job = NULL;
    if (record_table_find(jobs->store, origin_id, &row, error) < 0 ||
        roster_open(jobs->roster, origin_id, &job, error) < 0)
        return -1;
    if (!row.is_due)
        return 0;
    /* All that is left is to take an old record away. */
    if (!row.wanted)
        return recording_drop(jobs, origin_id, true, error);
    json_auto_t *wanted = tree_parse_stored_text(row.wanted);
    json_auto_t *settled = tree_parse_stored_text(row.settled);
    if (record_shorten(wanted))
        return recording_replace(jobs, origin_id, wanted, error);
    const struct attempt_row *attempt = job && job->attempt ? &job->attempt->row : NULL;
    if (!attempt || attempt->life.order != ORDER_RUN)
        return recording_drop(jobs, origin_id, false, error);
    if (attempt->number > record_attempt_number(settled))
        return call_off(jobs, job, cause, error);
    /* A resize goes on waiting. A preemptor soon evicts a job that does not shrink. */
    return attempt->placement.generation == record_generation(settled)
               ? recording_drop(jobs, origin_id, false, error)
               : 0;
}
