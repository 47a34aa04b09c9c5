/* To whom a claim gives way.
 *
 * A promise yields to the jobs that are ahead of its own and, if it needs to borrow, to other
 * queues' jobs that do not. Between borrowers, the nearer lender is ahead or, under fair sharing,
 * the lower share. It also yields to a preemptor, to a job for which a Reservation keeps what it
 * holds, and to any job that is expected to end by its deadline.
 *
 * A preemptor's claim yields to a higher priority, and to a job of a Reservation, if that stays
 * within its own quota. A borrower could be the very job that was preempted, so only a claim that
 * borrows yields to one, and only in its own queue. With fair sharing, another queue's claim does
 * not yield to a job whose cohort borrows either. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* Lifts the job's own claim and those that yield to it, and notes in the search's window how short
 * it would have to be for another to. */
void yielding_lift_claims(struct search *search);

/* A preemptor's claim is lifted if the job could stay within its quota with some flavors. Where its
 * plan then draws on the cohort after all, this applies again those that do not yield to such a
 * plan, and is true if there were any. */
bool yielding_restore_holds(struct search *search);

/* Whether the plan, for the selected flavors, would leave its own queue's promise having to borrow.
 * If so, the search's window says how short the job would have to be. */
bool yielding_plan_demotes_promise(struct search *search);

/* The bookings of the promises that yielded to the job by right, although it would run past them.
 * The caller frees the list. */
booking_list yielding_list_overridden(const struct search *search);

/* For a plan that starts now, just before the search ends: calls `visit` for each claim that
 * yielded to its job, and from which the plan takes something. */
void yielding_find_losers(struct search *search, void (*visit)(void *context, struct claim *claim),
                          void *context);

/* Whether the promise yields to the job however long that runs. */
bool yielding_is_by_right(struct search *search, struct claim *promise);

/* Takes the quota of the promises that are not lifted out of use or, with a positive sign, puts it
 * back. That is much cheaper than to lift them. */
void yielding_use_promised(const struct search *search, int sign);
