#include "manager/scheduler/fit/claiming.h"

bool claiming_may_reserve(const struct search *search)
{
    const struct claim *reservation = claims_reservation(search->grounds.claims, search->queue);
    return !reservation || search_outranks(search, reservation);
}

struct claim_terms claiming_draft(const struct search *search, struct booking *booking)
{
    const struct plan *plan = &search->plan;
    struct claim_terms terms = {.job_id = search->subject.job_id,
                                .priority = search->priority,
                                .queue = search->queue,
                                .preempting = plan->waits,
                                .borrows = plan->borrows,
                                .quota_only = plan->lacks_quota,
                                .assignment = plan->assignment,
                                .version = configuration_version(search->grounds.configuration)};
    *booking = (struct booking){.cluster = plan->cluster};
    ARRAY_EACH (charge, *search->charges)
        charge_list_add(&booking->charges, charge->quota, charge->amount);
    ARRAY_EACH (spot, plan->packing.spots) {
        const struct pod_set *set = &search->gang.pod_sets[spot->pod_set];
        ARRAY_ADD(terms.spots, *spot);
        for (size_t i = 0; !plan->lacks_quota && i < set->request_count; i++)
            holdings_add(&booking->holdings, plan->cluster, spot->slot, set->requests[i].resource,
                         (tally)set->requests[i].amount * spot->pods);
    }
    return terms;
}

static bool is_free(const struct booking *booking)
{
    return charge_list_fits(&booking->charges) &&
           holdings_fit(&booking->holdings, booking->cluster, ROOM_NOW);
}

bool claiming_still_stands(struct search *search)
{
    const struct claim_terms *terms = claim_terms(search->subject.claim);
    const struct booking *booking = claim_booking(search->subject.claim);
    if (search_obstacle(search, booking->cluster) != OBSTACLE_NONE)
        return false;
    if (!terms->preempting)
        return terms->quota_only != charge_list_fits(&booking->charges) &&
               holdings_fit(&booking->holdings, booking->cluster, ROOM_DRAINED);
    bool stands = admitted_lift_stopping(search->grounds.admitted) > 0 && is_free(booking);
    admitted_restore_stopping(search->grounds.admitted);
    return stands;
}

static bool nodes_still_suit(struct search *search, const struct capacity *cluster,
                             const spot_list *spots)
{
    struct suitability *const *suitabilities = flavors_suitabilities(search->flavors);
    ARRAY_EACH (spot, *spots)
        if (suitability_judge(suitabilities[spot->pod_set], cluster, spot->slot) != NODE_SUITS)
            return false;
    return true;
}

bool claiming_redeem(struct search *search)
{
    const struct claim_terms *terms = claim_terms(search->subject.claim);
    const struct booking *booking = claim_booking(search->subject.claim);
    if (!terms->preempting ||
        terms->version != configuration_version(search->grounds.configuration))
        return false;
    size_t mark = search->lifted.count;
    for (struct claim *other = claims_first(search->grounds.claims, true); other;
         other = claim_next(other))
        search_lift(search, claim_booking(other));
    flavors_select(search->flavors, terms->assignment, 0);
    bool is_ready = is_free(booking) && nodes_still_suit(search, booking->cluster, &terms->spots);
    search_restore_to(search, mark);
    if (!is_ready)
        return false;
    plan_release(&search->plan);
    search->plan = (struct plan){.assignment = terms->assignment, .cluster = booking->cluster};
    ARRAY_EACH (spot, terms->spots)
        ARRAY_ADD(search->plan.packing.spots, *spot);
    return true;
}
