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

static bool is_up_to_date(struct search *search, const struct claim *own, bool broken)
{
    return own && !claim_is_outdated(own) && broken == claim_terms(own)->is_broken &&
           claiming_cluster_still_suits(search);
}

/* Nothing can be told of times unless something has an expected end, or is stopping. */
static bool find_promise(struct search *search, bool broken, bool has_waited_long,
                         struct claim_draft *draft)
{
    if (!broken &&
        (admitted_first_ending(search->grounds.admitted) ||
         reserved_next_opening(search) != CLOCK_NEVER) &&
        promising_find_time(search, draft))
        return true;
    return (broken || has_waited_long) && promising_find_nodes(search, draft);
}

void promises_review(const struct turn_context *context, struct scheduler_job *job,
                     struct search *search)
{
    struct claim *own = search->subject.claim;
    struct claim *present = claims_promise(search->grounds.claims, search->queue);
    if ((!own && present && !yielding_is_by_right(search, present)) ||
        !has_waited(search, job, search->rules->promise_after))
        return;
    bool has_waited_long = has_waited(search, job, search->rules->reserve_after);
    int64_t deadline = standing_deadline(lines_job_circumstances(job),
                                         has_waited(search, job, search->rules->bind_after));
    bool broken = search->now - GRACE > deadline;
    if (is_up_to_date(search, own, broken)) {
        follow_times(search, claim_terms(own));
        return;
    }
    if (!allowance_is_left(context->promising, search->now)) {
        retry_by(search, allowance_next_time(context->promising));
        return;
    }
    struct claim_draft draft;
    int64_t work_before = *search->grounds.work;
    bool found = find_promise(search, broken, has_waited_long, &draft);
    allowance_spend(context->promising, *search->grounds.work - work_before);
    /* This may free claims that the search had lifted, so it puts them back first. */
    search_restore_to(search, 0);
    if (!found) {
        lines_drop_claim(context->lines, job);
        return;
    }
    draft.terms.deadline = (int64_t)tally_min(deadline, draft.terms.promised_at);
    draft.terms.is_broken = broken;
    follow_times(search, &draft.terms);
    lines_claim(context->lines, job, draft);
}
