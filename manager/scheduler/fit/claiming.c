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
                                .reclaims = plan->reclaims,
                                .goes_first = search->subject.goes_first,
                                .borrows = plan->borrows,
                                .quota_only = plan->lacks_quota,
                                .assignment = plan->assignment,
                                .version = configuration_version(search->grounds.configuration)};
    *booking = (struct booking){.cluster = plan->cluster};
    ARRAY_EACH (charge, *search->charges)
        charge_list_add(&booking->charges, charge->quota, charge->amount);
    ARRAY_EACH (spot, plan->packing.spots)
        ARRAY_ADD(terms.spots, *spot);
    if (!plan->lacks_quota)
        booking->holdings = packing_holdings(&terms.spots, plan->cluster, &search->gang,
                                             (struct stage_span){0, STAGE_LIMIT - 1});
    return terms;
}

static bool is_free(const struct booking *booking)
{
    return charge_list_fits(&booking->charges) &&
           holdings_fit(&booking->holdings, booking->cluster, ROOM_NOW);
}

static bool is_current(const struct search *search, const struct claim_terms *terms)
{
    return terms->version == configuration_version(search->grounds.configuration);
}

/* For a claim that is current and holds room. This selects its flavors. */
static bool nodes_still_suit(struct search *search)
{
    const struct claim_terms *terms = claim_terms(search->subject.claim);
    const struct capacity *cluster = claim_booking(search->subject.claim)->cluster;
    flavors_select(search->flavors, terms->assignment, 0);
    struct suitability *const *suitabilities = flavors_suitabilities(search->flavors);
    ARRAY_EACH (spot, terms->spots)
        if (suitability_judge(suitabilities[spot->pod_set], cluster, spot->slot) != NODE_SUITS)
            return false;
    return true;
}

bool claiming_still_stands(struct search *search)
{
    const struct claim_terms *terms = claim_terms(search->subject.claim);
    const struct booking *booking = claim_booking(search->subject.claim);
    if (search_obstacle(search, booking->cluster) != OBSTACLE_NONE)
        return false;
    if (!terms->quota_only && is_current(search, terms) && !nodes_still_suit(search))
        return false;
    if (!terms->preempting)
        return terms->quota_only != charge_list_fits(&booking->charges) &&
               holdings_fit(&booking->holdings, booking->cluster, ROOM_DRAINED);
    bool stands = admitted_lift_ending(search->grounds.admitted) > 0 && is_free(booking);
    admitted_restore_ending(search->grounds.admitted);
    return stands;
}

bool claiming_redeem(struct search *search)
{
    const struct claim_terms *terms = claim_terms(search->subject.claim);
    const struct booking *booking = claim_booking(search->subject.claim);
    if (!terms->preempting || !is_current(search, terms))
        return false;
    size_t mark = search->lifted.count;
    for (struct claim *other = claims_first(search->grounds.claims, true); other;
         other = claim_next(other))
        search_lift(search, claim_booking(other));
    bool is_ready = is_free(booking) && nodes_still_suit(search);
    search_restore_to(search, mark);
    if (!is_ready)
        return false;
    plan_release(&search->plan);
    search->plan = (struct plan){.assignment = terms->assignment, .cluster = booking->cluster};
    ARRAY_EACH (spot, terms->spots)
        ARRAY_ADD(search->plan.packing.spots, *spot);
    return true;
}
