#include "manager/scheduler/fit/claiming.h"

#include <stdlib.h>

struct claim_draft claiming_draft(const struct search *search)
{
    const struct plan *plan = &search->plan;
    struct claim_draft draft = {
        .terms = {.precedence = search->subject.precedence,
                  .preempting = plan->waits,
                  .reclaims = plan->reclaims,
                  .height = plan->height,
                  .assignment = plan->assignment,
                  .version = configuration_version(search->grounds.configuration),
                  .promised_at = CLOCK_NEVER},
        .booking.cluster = plan->cluster};
    ARRAY_EACH (charge, *search->charges)
        charge_list_add(&draft.booking.charges, charge->quota, charge->amount);
    ARRAY_EACH (spot, plan->packing.spots)
        ARRAY_ADD(draft.terms.spots, *spot);
    draft.booking.holdings = packing_holdings(&draft.terms.spots, plan->cluster, &search->gang,
                                              (struct stage_span){0, STAGE_LIMIT - 1});
    holdings_reduce(&draft.booking.holdings, plan->cluster);
    return draft;
}

void claiming_release(struct claim_draft *draft)
{
    booking_release(&draft->booking);
    booking_release(&draft->awaited);
    free(draft->terms.spots.items);
    free(draft->terms.headroom.items);
    *draft = (struct claim_draft){0};
}

tally *claiming_measure(const struct booking *needs)
{
    tally *amounts =
        memory_allocate_array(needs->charges.count + needs->holdings.count + 1, sizeof(tally));
    tally *next = amounts;
    ARRAY_EACH (charge, needs->charges)
        *next++ = quota_available(charge->quota);
    ARRAY_EACH (holding, needs->holdings)
        *next++ = holdings_room(holding, ROOM_NOW);
    return amounts;
}

void claiming_divide(struct claim_draft *draft, const tally *now, const tally *later)
{
    SCOPED(booking_release) struct booking needs = draft->booking;
    draft->booking = draft->awaited = (struct booking){.cluster = needs.cluster};
    ARRAY_EACH (charge, needs.charges) {
        tally awaited = tally_min(charge->amount, tally_max(0, *later++ - *now++));
        charge_list_add(&draft->booking.charges, charge->quota, charge->amount - awaited);
        charge_list_add(&draft->awaited.charges, charge->quota, awaited);
    }
    ARRAY_EACH (holding, needs.holdings) {
        tally awaited = tally_min(holding->amount, tally_max(0, *later++ - *now++));
        holdings_add_like(&draft->booking.holdings, needs.cluster, *holding,
                          holding->amount - awaited);
        holdings_add_like(&draft->awaited.holdings, needs.cluster, *holding, awaited);
    }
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

bool claiming_cluster_still_suits(struct search *search)
{
    const struct claim_terms *terms = claim_terms(search->subject.claim);
    return search_obstacle(search, claim_booking(search->subject.claim)->cluster) ==
               OBSTACLE_NONE &&
           (terms->quota_only || !is_current(search, terms) || nodes_still_suit(search));
}

bool claiming_still_stands(struct search *search)
{
    const struct booking *booking = claim_booking(search->subject.claim);
    if (!claiming_cluster_still_suits(search))
        return false;
    bool stands = admitted_lift_ending(search->grounds.admitted) > 0 && is_free(booking);
    admitted_restore_ending(search->grounds.admitted);
    return stands;
}

bool claiming_redeem(struct search *search)
{
    const struct claim_terms *terms = claim_terms(search->subject.claim);
    const struct booking *booking = claim_booking(search->subject.claim);
    if (!is_current(search, terms))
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
