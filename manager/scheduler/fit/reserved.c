#include "manager/scheduler/fit/reserved.h"

#include "common/base/clock.h"

static bool has_reservations(const struct search *search)
{
    return search->grounds.reservations &&
           reservations_current(search->grounds.reservations)->count > 0;
}

static bool apply(struct search *search, int64_t starts_at, int64_t delay)
{
    struct intended_run run = {search->queue, starts_at, delay, search->subject.run_time};
    if (!clearance_update(&search->clearance, search->grounds.reservations, &run,
                          search->grounds.work))
        return false;
    flavors_forget_suitabilities(search->flavors);
    if (starts_at == search->now) {
        search->retry_at = (int64_t)tally_min(search->retry_at, reserved_next_opening(search));
        search->window =
            (int64_t)tally_max(search->window, clearance_window(&search->clearance, starts_at));
    }
    return true;
}

bool reserved_follow_start(struct search *search, int64_t starts_at)
{
    return has_reservations(search) && apply(search, starts_at, 0);
}

void reserved_allow_for_stops(struct search *search)
{
    if (has_reservations(search))
        apply(search, search->now, search_longest_stop(search));
}

int64_t reserved_next_opening(const struct search *search)
{
    return clearance_next_end(&search->clearance);
}

int64_t reserved_first_notice(const struct search *search)
{
    int64_t first = search->clearance.in_the_way.count ? CLOCK_NEVER : INT64_MIN;
    ARRAY_EACH (each, search->clearance.in_the_way)
        first = (int64_t)tally_min(first, (tally)(*each)->start - (*each)->lead_time);
    return first;
}

static bool has_room(const struct search *search, const struct node_set *nodes,
                     const struct capacity *cluster)
{
    for (size_t i = 0; i < search->gang.count; i++)
        if (gang_pods(&search->gang, i, 0) > 0 &&
            node_set_has_room(nodes, cluster, &search->gang.pod_sets[i].source->requests))
            return true;
    return false;
}

bool reserved_has_room(const struct search *search, const struct capacity *cluster)
{
    ARRAY_EACH (nodes, search->clearance.closures.kept)
        if (has_room(search, *nodes, cluster))
            return true;
    return false;
}

/* Once the kept nodes are full, the queue waits its turn for quota like any other. */
static bool holds_kept_quota(const struct search *search, const struct reservation *reservation,
                             const struct queue *other)
{
    if (!queue_shares_quota(search->queue, other))
        return false;
    ARRAY_EACH (member, search->rules->set->members)
        if (has_room(search, reservation->nodes, *member))
            return true;
    return false;
}

/* A claim that is to be met before the start takes nothing from the Reservation. */
static bool both_reach(const struct search *search, const struct claim *claim,
                       const struct reservation *reservation)
{
    int64_t due = claim_is_preempting(claim) ? search->now : claim_terms(claim)->promised_at;
    return tally_max(due, search->now) >= reservation->start &&
           reservation_meets(reservation, search->now, search->subject.run_time);
}

bool reserved_overrides(const struct search *search, struct claim *claim)
{
    const struct queue *other = claim_terms(claim)->precedence.queue;
    const struct booking *booking = claim_booking(claim);
    if (!has_reservations(search))
        return false;
    ARRAY_EACH (each, *reservations_current(search->grounds.reservations)) {
        const struct reservation *reservation = *each;
        if (both_reach(search, claim, reservation) &&
            reservation_names(reservation, search->queue) &&
            !reservation_names(reservation, other) &&
            (node_set_meets_holdings(reservation->nodes, booking->cluster, &booking->holdings) ||
             holds_kept_quota(search, reservation, other)))
            return true;
    }
    return false;
}
