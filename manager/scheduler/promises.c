#include "manager/scheduler/promises.h"

#include "manager/scheduler/fit/claiming.h"
#include "manager/scheduler/fit/promising.h"
#include "manager/scheduler/fit/reserved.h"
#include "manager/scheduler/fit/yielding.h"

/* Jobs take a while to stop and to be seen to have stopped, so a promise may be this late. */
#define GRACE (5 * CLOCK_MINUTE)

static void retry_by(struct search *search, tally time)
{
    search->retry_at = (int64_t)tally_min(search->retry_at, time);
}

static bool has_waited(struct search *search, const struct scheduler_job *job, int64_t delay)
{
    tally due = (tally)lines_job_since(job) + delay;
    if (due <= search->now || (search->subject.precedence.goes_first && delay != CLOCK_NEVER))
        return true;
    retry_by(search, due);
    return false;
}

/* The deadline that a new promise inherits. A learned time was only a guess, so to run past one
 * binds only once the job has waited long. */
static int64_t standing_deadline(const struct circumstances *own, bool has_waited_long)
{
    if (own->missed_deadline || !own->claim)
        return own->missed_deadline ? own->missed_deadline : CLOCK_NEVER;
    const struct claim_terms *terms = claim_terms(own->claim);
    bool binds = terms->overrun > RUN_LEARNED || (terms->overrun == RUN_LEARNED && has_waited_long);
    return binds ? terms->deadline : CLOCK_NEVER;
}

static void follow_times(struct search *search, const struct claim_terms *terms)
{
    /* One that is due already awaits only attempts that are stopping, whose ends wake it. */
    if (terms->promised_at >= search->now)
        retry_by(search, (tally)terms->promised_at + 1);
    if (terms->deadline >= search->now - GRACE)
        retry_by(search, (tally)terms->deadline + GRACE + 1);
}

/* Its nodes are judged as they were when it was made: by the Reservations that a start at the
 * promised time would meet. A promise that failed this at once would be made afresh at every try,
 * and two such can move each other without end. */
static bool still_suits(struct search *search, const struct claim_terms *terms)
{
    if (terms->promised_at != CLOCK_NEVER && terms->promised_at > search->now)
        reserved_follow_start(search, terms->promised_at);
    bool suits = claiming_cluster_still_suits(search);
    reserved_follow_start(search, search->now);
    return suits;
}

static bool is_up_to_date(struct search *search, const struct claim *own, bool broken)
{
    return own && !claim_is_outdated(own) && broken == claim_terms(own)->is_broken &&
           still_suits(search, claim_terms(own));
}

/* Nothing can be told of times unless something has an expected end. An attempt loses that when it
 * begins to stop, so a job that has been promised a time may be waiting for such a one. */
static bool may_find_time(struct search *search)
{
    const struct claim *own = search->subject.claim;
    return admitted_first_ending(search->grounds.admitted) ||
           (own && claim_terms(own)->promised_at != CLOCK_NEVER) ||
           reserved_next_opening(search) != CLOCK_NEVER;
}

/* Whether no job of its queue has the promise, or was refused it, that is ahead of this one. */
static bool is_first_blocked(const struct turn_context *context, const struct scheduler_job *job,
                             struct search *search)
{
    const struct refusal *refusal = lines_refusal(context->lines, search->queue);
    struct claim *present = claims_promise(search->grounds.claims, search->queue);
    if (search->subject.claim)
        return true;
    return (!present || yielding_is_by_right(search, present)) &&
           (!refusal || refusal->job == job ||
            precedence_is_ahead(&search->subject.precedence, &refusal->precedence, search->now));
}

/* A job that could not start before some Reservation even on an idle fleet has no use for the
 * promise until that draws near, and would only keep it from the next. */
static bool is_too_early(struct search *search)
{
    int64_t notice = reserved_first_notice(search);
    if (notice <= search->now || promising_fits_when_drained(search))
        return false;
    retry_by(search, notice);
    return true;
}

/* What the job's wait so far entitles it to. */
struct rights {
    int64_t deadline;
    bool is_broken;
    bool may_be_open_ended;
};

static void work_out(const struct turn_context *context, struct scheduler_job *job,
                     struct search *search, struct rights rights)
{
    struct claim_draft draft;
    int64_t work_before = *search->grounds.work;
    bool found =
        (!rights.is_broken && may_find_time(search) && promising_find_time(search, &draft)) ||
        (rights.may_be_open_ended && promising_find_nodes(search, &draft));
    allowance_spend(context->promising, *search->grounds.work - work_before);
    /* What follows may free claims that the search had lifted, so it puts them back first. */
    search_restore_to(search, 0);
    if (!found) {
        lines_refuse(context->lines, (struct refusal){job, search->subject.precedence,
                                                      claims_changes(search->grounds.claims),
                                                      rights.may_be_open_ended});
    } else {
        draft.terms.deadline = (int64_t)tally_min(rights.deadline, draft.terms.promised_at);
        draft.terms.is_broken = rights.is_broken;
        follow_times(search, &draft.terms);
        lines_claim(context->lines, job, draft);
    }
}

void promises_review(const struct turn_context *context, struct scheduler_job *job,
                     struct search *search)
{
    const struct circumstances *own = lines_job_circumstances(job);
    if (!is_first_blocked(context, job, search) ||
        !has_waited(search, job, search->rules->promise_after))
        return;
    if (is_too_early(search)) {
        search_restore_to(search, 0);
        lines_drop_claim(context->lines, job);
        return;
    }
    struct rights rights = {
        .deadline = standing_deadline(own, has_waited(search, job, search->rules->bind_after))};
    rights.is_broken = search->now - GRACE > rights.deadline;
    rights.may_be_open_ended =
        has_waited(search, job, search->rules->reserve_after) || rights.is_broken;
    if (!own->claim && !rights.may_be_open_ended && !may_find_time(search))
        return;
    if (is_up_to_date(search, own->claim, rights.is_broken))
        follow_times(search, claim_terms(own->claim));
    else if (own->refusal && own->refusal->made_in == claims_changes(search->grounds.claims) &&
             own->refusal->was_open_ended == rights.may_be_open_ended)
        return;
    else if (allowance_is_left(context->promising, search->now))
        work_out(context, job, search, rights);
    else
        retry_by(search, allowance_next_time(context->promising));
}
