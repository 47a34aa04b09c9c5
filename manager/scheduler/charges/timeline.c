/* The attempts that run, in the order in which they are expected to end. */
#include "common/base/clock.h"
#include "manager/scheduler/charges/attempt.h"

static int compare_ends(const struct scheduler_attempt *left, const struct scheduler_attempt *right)
{
    if (left->entry.expected_end != right->entry.expected_end)
        return ORDER(left->entry.expected_end, right->entry.expected_end);
    if (left->entry.job_id != right->entry.job_id)
        return ORDER(left->entry.job_id, right->entry.job_id);
    return ORDER((uintptr_t)left, (uintptr_t)right);
}

SEARCH_TREE_FUNCTIONS(timeline_tree, scheduler_attempt, end_link, compare_ends)

void timeline_add(struct admitted *admitted, struct scheduler_attempt *attempt,
                  const struct placement *placement)
{
    if (placement->expected_end <= 0 || placement->expected_end > CLOCK_NEVER / 4)
        return;
    attempt->entry.expected_end = attempt->first_end = placement->expected_end;
    /* A release that had no other estimates set the end from the time limit. */
    attempt->entry.basis = placement->run_time.basis ? placement->run_time.basis : RUN_LIMIT;
    attempt->declared = placement->run_time.length;
    if (attempt->entry.basis == RUN_DECLARED)
        attempt->record =
            run_times_use(admitted->run_times, placement->namespace, placement->queue);
    RB_INSERT(timeline_tree, &admitted->timeline, attempt);
}

static void set_overrun(struct scheduler_attempt *attempt, int64_t overrun)
{
    if (attempt->record && overrun != attempt->overrun)
        run_record_count_overdue(attempt->record, attempt->declared,
                                 (overrun > 0) - (attempt->overrun > 0),
                                 overrun - attempt->overrun);
    attempt->overrun = overrun;
}

void timeline_remove(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    if (attempt->entry.expected_end == CLOCK_NEVER)
        return;
    RB_REMOVE(timeline_tree, &admitted->timeline, attempt);
    set_overrun(attempt, 0);
    if (attempt->record)
        run_record_let_go(TAKE(attempt->record));
    attempt->entry.expected_end = CLOCK_NEVER;
}

struct scheduler_attempt *admitted_first_ending(struct admitted *admitted)
{
    return RB_MIN(timeline_tree, &admitted->timeline);
}

struct scheduler_attempt *admitted_next_ending(struct scheduler_attempt *attempt)
{
    return RB_NEXT(timeline_tree, NULL, attempt);
}

/* A job that gave its own time is usually just late. One that has outlived its like says little of
 * its end, but that a job which has run for long tends to run for long again. */
static int64_t put_off(const struct scheduler_attempt *attempt, int64_t now)
{
    int64_t from =
        attempt->entry.basis == RUN_LEARNED ? attempt->entry.placed_at : attempt->first_end;
    return now + (int64_t)tally_max(now - from, CLOCK_SECOND);
}

struct scheduler_attempt *admitted_put_off_overdue(struct admitted *admitted, int64_t now)
{
    struct scheduler_attempt *attempt = admitted_first_ending(admitted);
    if (!attempt || attempt->entry.expected_end >= now)
        return NULL;
    RB_REMOVE(timeline_tree, &admitted->timeline, attempt);
    attempt->entry.expected_end = put_off(attempt, now);
    /* On a silent cluster it may have ended long ago. */
    if (capacity_facts(attempt->booking.cluster)->online)
        set_overrun(attempt, now - attempt->first_end);
    holdings_expect_end(&attempt->booking.holdings, attempt->booking.cluster,
                        attempt->entry.expected_end);
    RB_INSERT(timeline_tree, &admitted->timeline, attempt);
    *admitted->work += CHANGE_WORK;
    return attempt;
}
