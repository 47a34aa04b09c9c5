/* Where no time can be told, a job is promised the nodes that are closest to having room for it. */
#include <stdlib.h>

#include "manager/scheduler/fit/claiming.h"
#include "manager/scheduler/fit/promising.h"

/* The largest part of any resource that the job needs on its nodes, and that is still taken. */
static double measure_shortfall(const struct booking *needs)
{
    double shortfall = 0;
    for (size_t i = 0; i < needs->holdings.count;) {
        const struct holding *first = &needs->holdings.items[i];
        double on_node = 0;
        for (; i < needs->holdings.count && needs->holdings.items[i].slot == first->slot; i++) {
            const struct holding *holding = &needs->holdings.items[i];
            double taken = 1 - (double)holdings_room(holding, ROOM_NOW) / (double)holding->amount;
            on_node = taken > on_node ? taken : on_node;
        }
        shortfall += on_node;
    }
    return shortfall;
}

/* Makes the search's plan the best, if its nodes have less to give up. */
static void keep_if_emptier(struct search *search, struct claim_draft *best)
{
    struct claim_draft draft = claiming_draft(search);
    if (best->booking.cluster &&
        measure_shortfall(&draft.booking) >= measure_shortfall(&best->booking)) {
        claiming_release(&draft);
        return;
    }
    claiming_release(best);
    *best = draft;
}

/* The nodes that the job holds already come first, so that it changes them only for better. */
static void keep_own_nodes(struct search *search, struct claim_draft *best)
{
    struct claim *own = search->subject.claim;
    struct plan *plan = &search->plan;
    if (!own || claim_terms(own)->assignment != plan->assignment || claim_terms(own)->quota_only ||
        !claiming_cluster_still_suits(search))
        return;
    plan->cluster = claim_booking(own)->cluster;
    packing_copy(&plan->packing, &(struct packing){.spots = claim_terms(own)->spots});
    keep_if_emptier(search, best);
    if (!holdings_fit(&best->booking.holdings, plan->cluster, ROOM_DRAINED))
        claiming_release(best);
}

/* For the selected flavors. */
static bool find_emptiest(struct search *search, struct claim_draft *best)
{
    struct plan *plan = &search->plan;
    struct packing_request request = search_request(search, 0, ROOM_DRAINED);
    request.emptiest_first = true;
    *best = (struct claim_draft){0};
    keep_own_nodes(search, best);
    ARRAY_EACH (target, search->targets) {
        plan->cluster = target->cluster;
        if (packing_find(&plan->packing, plan->cluster, &request, search->grounds.work))
            keep_if_emptier(search, best);
    }
    return best->booking.cluster != NULL;
}

/* Lifts the attempts that must end to make room, as far as they are on the job's quota. */
static void lift_occupants(struct search *search, const struct account *account,
                           const struct booking *needs)
{
    ACCOUNT_EACH_CHILD (child, account)
        lift_occupants(search, child, needs);
    struct queue *queue = account_owner(account);
    for (struct scheduler_attempt *attempt =
             queue ? admitted_first_running(search->grounds.admitted, queue, needs->cluster) : NULL;
         attempt; attempt = admitted_next_in_group(attempt)) {
        *search->grounds.work += 10;
        if (holdings_meet(&needs->holdings, &admitted_booking(attempt)->holdings))
            search_lift(search, admitted_booking(attempt));
    }
}

/* The quota of the attempts on its nodes comes free with their room, and need not be held
 * elsewhere. If that is not enough, it holds no room, so that a queue at its limit keeps no nodes
 * idle. */
static void hold_quota(struct search *search, struct claim_draft *draft)
{
    struct booking *needs = &draft->booking;
    size_t mark = search->lifted.count;
    SCOPED_FREE tally *now = claiming_measure(needs);
    lift_occupants(search, account_root(queue_account(search->queue)), needs);
    draft->terms.quota_only = !charge_list_fits(&needs->charges);
    SCOPED_FREE tally *later = claiming_measure(needs);
    search_restore_to(search, mark);
    if (draft->terms.quota_only) {
        holdings_release(&needs->holdings, needs->cluster);
        return;
    }
    for (size_t i = 0; i < needs->charges.count; i++) {
        const char *resource = quota_figures(needs->charges.items[i].quota)->resource;
        later[i] = tally_min(later[i], now[i] + holdings_shortfall(&needs->holdings, resource));
    }
    for (size_t i = 0; i < needs->holdings.count; i++)
        later[needs->charges.count + i] = now[needs->charges.count + i];
    claiming_divide(draft, now, later);
}

bool promising_find_nodes(struct search *search, struct claim_draft *draft)
{
    struct plan *plan = &search->plan;
    plan_release(plan);
    search_list_targets(search);
    for (; plan->assignment < flavors_count_assignments(search->flavors); plan->assignment++) {
        flavors_select(search->flavors, plan->assignment, 0);
        plan_note_borrowing(plan, search->charges);
        if (charge_list_is_possible(search->charges) && find_emptiest(search, draft)) {
            hold_quota(search, draft);
            return true;
        }
    }
    return false;
}

bool promising_fits_when_drained(struct search *search)
{
    SCOPED(packing_release) struct packing packing = {0};
    search_list_targets(search);
    for (size_t i = 0; i < flavors_count_assignments(search->flavors); i++) {
        flavors_select(search->flavors, i, 0);
        struct packing_request request = search_request(search, 0, ROOM_DRAINED);
        ARRAY_EACH (target, search->targets)
            if (charge_list_is_possible(search->charges) &&
                packing_find(&packing, target->cluster, &request, search->grounds.work))
                return true;
    }
    return false;
}
