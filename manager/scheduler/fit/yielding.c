#include "manager/scheduler/fit/yielding.h"

enum {
    CLAIM_WORK = 5,
    SHARE_WORK = 100,
};

/* Whether it could start without borrowing. This selects other flavors. */
static bool is_entitled(struct search *search)
{
    if (search->entitlement != ENTITLEMENT_UNKNOWN)
        return search->entitlement == ENTITLEMENT_OWN;
    search->entitlement = ENTITLEMENT_BORROWED;
    for (size_t i = 0; i < flavors_count_assignments(search->flavors); i++) {
        flavors_select(search->flavors, i, search->gang.full_size);
        if (!charge_list_borrows(search->charges)) {
            search->entitlement = ENTITLEMENT_OWN;
            break;
        }
    }
    return search->entitlement == ENTITLEMENT_OWN;
}

/* Of the side of the tree that `own` is on, if it used `more` as well. */
static double share_with(struct queue *own, const struct queue *other, const charge_list *more)
{
    charge_list_use(more, 1);
    double share = account_share(account_branch(queue_account(own), queue_account(other)));
    charge_list_use(more, -1);
    return share;
}

/* Negative if the job would end up with a lower share than the promise's. */
static int compare_shares(struct search *search, struct claim *promise)
{
    struct queue *other = claim_terms(promise)->precedence.queue;
    if (!configuration_is_fair(search->grounds.configuration) ||
        account_root(queue_account(other)) != account_root(queue_account(search->queue)) ||
        flavors_count_assignments(search->flavors) == 0)
        return 0;
    flavors_select(search->flavors, 0, 0);
    double ours = share_with(search->queue, other, search->charges);
    double theirs = share_with(other, search->queue, &claim_awaited(promise)->charges);
    *search->grounds.work += SHARE_WORK;
    return (ours > theirs) - (ours < theirs);
}

bool yielding_is_by_right(struct search *search, struct claim *promise)
{
    const struct claim_terms *terms = claim_terms(promise);
    if (terms->borrows && terms->precedence.queue != search->queue) {
        if (is_entitled(search))
            return true;
        int order = compare_shares(search, promise);
        if (order != 0)
            return order < 0;
    }
    return precedence_is_ahead(&search->subject.precedence, &terms->precedence, search->now);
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

static void lift_promises(struct search *search)
{
    for (struct claim *promise = claims_first(search->grounds.claims, false); promise;
         promise = claim_next(promise)) {
        const struct claim_terms *terms = claim_terms(promise);
        struct booking *booking = claim_booking(promise);
        *search->grounds.work += CLAIM_WORK;
        if (!booking->applied || is_empty(booking))
            continue;
        if (ends_in_time(search, terms) || yielding_is_by_right(search, promise))
            search_lift(search, booking);
        else
            search->window = (int64_t)tally_max(search->window, time_left(search, terms));
    }
}

static bool outbids(struct search *search, const struct claim *preemptor)
{
    const struct precedence *other = &claim_terms(preemptor)->precedence;
    return search->priority > other->priority &&
           (other->queue == search->queue || is_entitled(search));
}

void yielding_lift_claims(struct search *search)
{
    struct claim *own = search->subject.claim;
    if (own)
        search_lift(search, claim_booking(own));
    for (struct claim *preemptor = claims_first(search->grounds.claims, true); preemptor;
         preemptor = claim_next(preemptor)) {
        *search->grounds.work += CLAIM_WORK;
        if (outbids(search, preemptor))
            search_lift(search, claim_booking(preemptor));
    }
    if (claim_is_preempting(own) && !claim_terms(own)->reclaims)
        search_lift_reservations(search);
    else
        lift_promises(search);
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
            if (booking->applied || claim == search->subject.claim ||
                (!preempting && ends_in_time(search, claim_terms(claim))))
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
