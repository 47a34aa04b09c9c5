#include "manager/scheduler/fit/yielding.h"

#include <limits.h>
#include <stdlib.h>

#include "manager/scheduler/fit/reserved.h"

enum {
    CLAIM_WORK = 5,
    SHARE_WORK = 100,
};

/* 0 if it could start without borrowing. This selects other flavors. */
static int least_height(struct search *search)
{
    if (search->knows_height)
        return search->least_height;
    search->knows_height = true;
    search->least_height = INT_MAX;
    for (size_t i = 0; search->least_height > 0 && i < flavors_count_assignments(search->flavors);
         i++) {
        flavors_select(search->flavors, i, search->gang.full_size);
        search->least_height =
            (int)tally_min(search->least_height, charge_list_height(search->charges));
    }
    return search->least_height;
}

/* Of the side of the tree that `own` is on, if it used `more` as well. */
static struct share share_with(struct queue *own, const struct queue *other,
                               const charge_list *more)
{
    charge_list_use(more, 1);
    struct share share = account_standing(account_branch(queue_account(own), queue_account(other)));
    charge_list_use(more, -1);
    return share;
}

/* The job's own claim, or else its queue's promise if that is for a job behind it; or NULL. */
static const struct claim *claim_led_by(const struct search *search)
{
    if (search->subject.claim)
        return search->subject.claim;
    const struct claim *promise = claims_promise(search->grounds.claims, search->queue);
    return promise && precedence_is_ahead(&search->subject.precedence,
                                          &claim_terms(promise)->precedence, search->now)
               ? promise
               : NULL;
}

/* Two queues that both have promises must not each wait for the other. So they are compared by the
 * shares of what runs, which is the same from either side. */
static int compare_shares(struct search *search, struct claim *promise)
{
    struct queue *other = claim_terms(promise)->precedence.queue;
    const charge_list none = {0};
    *search->grounds.work += SHARE_WORK;
    const struct claim *own = claim_led_by(search);
    if (own && claim_terms(own)->height == 0)
        return -1;
    if (own)
        return share_compare(share_with(search->queue, other, &none),
                             share_with(other, search->queue, &none));
    flavors_select(search->flavors, 0, 0);
    struct share ours = share_with(search->queue, other, search->charges);
    charge_list_use(&claim_booking(promise)->charges, 1);
    struct share theirs = share_with(other, search->queue, &claim_awaited(promise)->charges);
    charge_list_use(&claim_booking(promise)->charges, -1);
    return share_compare(ours, theirs);
}

/* Between two borrowers. Negative if the job has the nearer lender or, with fair sharing, the lower
 * share. */
static int compare_rights(struct search *search, struct claim *promise)
{
    struct queue *other = claim_terms(promise)->precedence.queue;
    if (!queue_shares_quota(search->queue, other) ||
        flavors_count_assignments(search->flavors) == 0)
        return 0;
    if (configuration_is_fair(search->grounds.configuration))
        return compare_shares(search, promise);
    return least_height(search) < claim_terms(promise)->height ? -1 : 0;
}

/* With fair sharing, the promise's quota must be out of use. */
static bool yields_by_right(struct search *search, struct claim *promise)
{
    const struct claim_terms *terms = claim_terms(promise);
    if (reserved_overrides(search, promise))
        return true;
    if (terms->height > 0 && terms->precedence.queue != search->queue) {
        if (least_height(search) == 0)
            return true;
        int order = compare_rights(search, promise);
        if (order != 0)
            return order < 0;
    }
    return precedence_is_ahead(&search->subject.precedence, &terms->precedence, search->now);
}

bool yielding_is_by_right(struct search *search, struct claim *promise)
{
    const struct booking *booking = claim_booking(promise);
    if (!booking->applied || !configuration_is_fair(search->grounds.configuration))
        return yields_by_right(search, promise);
    least_height(search);
    charge_list_use(&booking->charges, -1);
    bool yields = yields_by_right(search, promise);
    charge_list_use(&booking->charges, 1);
    return yields;
}

static bool is_empty(const struct booking *booking)
{
    return booking->charges.count + booking->holdings.count == 0;
}

/* How long a job may run that starts now on what the promise holds. */
static int64_t time_left(const struct search *search, const struct claim_terms *terms)
{
    return terms->promised_at == CLOCK_NEVER ? 0 : terms->deadline - search->now;
}

static bool ends_in_time(const struct search *search, const struct claim_terms *terms)
{
    struct run_time run_time = search->subject.run_time;
    return run_time.basis != RUN_UNKNOWN && run_time.length <= time_left(search, terms);
}

void yielding_use_promised(const struct search *search, int sign)
{
    for (struct claim *promise = claims_first(search->grounds.claims, false); promise;
         promise = claim_next(promise))
        if (claim_booking(promise)->applied)
            charge_list_use(&claim_booking(promise)->charges, sign);
}

/* Shares are compared without the quota of any promise. */
static void lift_promises(struct search *search)
{
    struct claim *first = claims_first(search->grounds.claims, false);
    bool by_shares = first && configuration_is_fair(search->grounds.configuration);
    booking_list yielding = {0};
    if (by_shares) {
        least_height(search);
        yielding_use_promised(search, -1);
    }
    for (struct claim *promise = first; promise; promise = claim_next(promise)) {
        const struct claim_terms *terms = claim_terms(promise);
        struct booking *booking = claim_booking(promise);
        *search->grounds.work += CLAIM_WORK;
        if (!booking->applied || is_empty(booking))
            continue;
        if (ends_in_time(search, terms) || yields_by_right(search, promise))
            ARRAY_ADD(yielding, booking);
        else
            search->window = (int64_t)tally_max(search->window, time_left(search, terms));
    }
    if (by_shares)
        yielding_use_promised(search, 1);
    ARRAY_EACH (booking, yielding)
        search_lift(search, *booking);
    free(yielding.items);
}

/* What is held in the job's own queue does not make it a borrower. */
static bool stays_within_quota(struct search *search, struct claim *preemptor)
{
    size_t mark = search->lifted.count;
    search_lift(search, claim_booking(preemptor));
    search->knows_height = false;
    bool stays = least_height(search) == 0;
    search->knows_height = false;
    search_restore_to(search, mark);
    return stays;
}

static bool yields_to_borrower(const struct search *search, const struct claim *preemptor)
{
    const struct claim_terms *terms = claim_terms(preemptor);
    return search->priority > terms->precedence.priority &&
           terms->precedence.queue == search->queue && terms->height > 0;
}

/* To take what victims gave up is as good as to preempt them, so setbacks pause this too. */
static bool outbids(struct search *search, struct claim *preemptor)
{
    const struct claim_terms *terms = claim_terms(preemptor);
    if (search->priority <= terms->precedence.priority && !reserved_overrides(search, preemptor))
        return false;
    bool borrows = !stays_within_quota(search, preemptor);
    int64_t paused_until = setbacks_end_of_pause(&search->subject.setbacks, borrows);
    if (paused_until > search->now) {
        search->retry_at = (int64_t)tally_min(search->retry_at, paused_until);
        return false;
    }
    return !borrows || yields_to_borrower(search, preemptor);
}

/* Whether a claim on quota yields depends on the room on the kept nodes, so those are cleared
 * first. */
static void lift_promises_on_kept_nodes(struct search *search)
{
    for (struct claim *promise = claims_first(search->grounds.claims, false); promise;
         promise = claim_next(promise))
        if (reserved_overrides(search, promise))
            search_lift(search, claim_booking(promise));
}

void yielding_lift_claims(struct search *search)
{
    struct claim *own = search->subject.claim;
    if (own)
        search_lift(search, claim_booking(own));
    lift_promises_on_kept_nodes(search);
    for (struct claim *preemptor = claims_first(search->grounds.claims, true); preemptor;
         preemptor = claim_next(preemptor)) {
        *search->grounds.work += CLAIM_WORK;
        if (outbids(search, preemptor))
            search_lift(search, claim_booking(preemptor));
    }
    if (claim_is_preempting(own) && !claim_terms(own)->reclaims)
        search_lift_promises(search);
    else
        lift_promises(search);
}

/* Whether the claim was lifted for a job that would stay within its quota, and the plan does not.
 */
static bool was_lifted_amiss(const struct search *search, struct claim *preemptor)
{
    if (claim_booking(preemptor)->applied || preemptor == search->subject.claim)
        return false;
    return claim_terms(preemptor)->precedence.queue != search->queue ||
           (search->plan.borrows && !yields_to_borrower(search, preemptor));
}

bool yielding_restore_holds(struct search *search)
{
    bool any = false;
    for (struct claim *preemptor = claims_first(search->grounds.claims, true); preemptor;
         preemptor = claim_next(preemptor)) {
        *search->grounds.work += CLAIM_WORK;
        if (was_lifted_amiss(search, preemptor)) {
            booking_apply(claim_booking(preemptor));
            any = true;
        }
    }
    return any;
}

bool yielding_plan_demotes_promise(struct search *search)
{
    struct claim *promise = claims_promise(search->grounds.claims, search->queue);
    if (!promise || !claim_booking(promise)->applied || search->plan.waits)
        return false;
    const struct claim_terms *terms = claim_terms(promise);
    bool exceeds = false;
    ARRAY_EACH (left, terms->headroom)
        ARRAY_EACH (charge, *search->charges)
            exceeds |= charge->quota == left->quota && charge->amount > left->amount;
    if (!exceeds || ends_in_time(search, terms) ||
        precedence_is_ahead(&search->subject.precedence, &terms->precedence, search->now))
        return false;
    search->window = (int64_t)tally_max(search->window, time_left(search, terms));
    return true;
}

booking_list yielding_list_overridden(const struct search *search)
{
    booking_list bookings = {0};
    for (struct claim *promise = claims_first(search->grounds.claims, false); promise;
         promise = claim_next(promise)) {
        struct booking *booking = claim_booking(promise);
        *search->grounds.work += CLAIM_WORK;
        if (!booking->applied && booking->holdings.count && promise != search->subject.claim &&
            !ends_in_time(search, claim_terms(promise)))
            ARRAY_ADD(bookings, booking);
    }
    return bookings;
}

void yielding_find_losers(struct search *search, void (*visit)(void *context, struct claim *claim),
                          void *context)
{
    const struct plan *plan = &search->plan;
    if (search->lifted.count == (search->subject.claim ? 1 : 0))
        return;
    holding_list room = packing_holdings(&plan->packing.spots, plan->cluster, &search->gang,
                                         (struct stage_span){0, STAGE_LIMIT - 1});
    for (int preempting = 0; preempting < 2; preempting++) {
        for (struct claim *claim = claims_first(search->grounds.claims, preempting); claim;
             claim = claim_next(claim)) {
            struct booking *booking = claim_booking(claim);
            if (booking->applied || claim == search->subject.claim)
                continue;
            booking_apply(booking);
            bool clashes = !charge_list_fits(search->charges) ||
                           (booking->cluster == plan->cluster &&
                            !holdings_fit(&room, plan->cluster, ROOM_NOW));
            booking_lift(booking);
            *search->grounds.work += CLAIM_WORK + 2 * (int64_t)booking->holdings.count;
            if (clashes)
                visit(context, claim);
        }
    }
    holdings_release(&room, plan->cluster);
}
