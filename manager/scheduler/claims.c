#include "manager/scheduler/claims.h"

#include <stdlib.h>

#include "manager/scheduler/agenda.h"
#include "manager/scheduler/preemption.h"

static void count_claimed(const struct claim *claim, int sign)
{
    ARRAY_EACH (charge, claim->booking.charges)
        charge->quota->claimed += sign * charge->amount;
    claim->booking.cluster->status_changed = true;
}

static void book_plan(struct booking *booking, const struct search *search)
{
    booking->cluster = search->plan.cluster;
    ARRAY_EACH (charge, search->flavors.charges)
        charges_add(&booking->charges, charge->quota, charge->amount);
    ARRAY_EACH (spot, search->plan.packing.spots) {
        const struct pod_set *set = &search->shape->demand.pod_sets[spot->pod_set];
        for (size_t i = 0; !search->plan.lacks_quota && i < set->request_count; i++)
            booking_hold(booking, booking->cluster->slots.items[spot->slot],
                         set->requests[i].resource, (tally)set->requests[i].amount * spot->pods);
    }
    booking_apply(booking);
}

struct line *claims_make(struct search *search, struct scheduler_job *job)
{
    struct scheduler *scheduler = search->scheduler;
    struct queue *queue = search->queue;
    search_restore(search);
    struct claim *claim = memory_allocate(sizeof(*claim));
    *claim = (struct claim){.line = waiting_isolate(scheduler, job),
                            .queue = queue,
                            .preempting = search->plan.waits,
                            .borrows = search->plan.borrows,
                            .quota_only = search->plan.lacks_quota,
                            .assignment = search->plan.assignment,
                            .configuration = scheduler->configuration};
    ARRAY_EACH (spot, search->plan.packing.spots)
        ARRAY_ADD(claim->packing.spots, *spot);
    book_plan(&claim->booking, search);
    count_claimed(claim, 1);
    claims_drop(scheduler, claim->line);
    claim->line->claim = claim;
    if (claim->preempting) {
        LIST_INSERT_HEAD(&scheduler->preemptors, claim, link);
        queue->claim_count++;
        return claim->line;
    }
    if (queue->reservation)
        claims_drop(scheduler, queue->reservation->line);
    queue->reservation = claim;
    LIST_INSERT_HEAD(&scheduler->reservations, claim, link);
    return claim->line;
}

void claims_drop(struct scheduler *scheduler, struct line *line)
{
    struct claim *claim = TAKE(line->claim);
    if (!claim)
        return;
    if (claim->preempting)
        claim->queue->claim_count--;
    else
        claim->queue->reservation = NULL;
    LIST_REMOVE(claim, link);
    count_claimed(claim, -1);
    booking_release(&claim->booking);
    packing_release(&claim->packing);
    agenda_wake_tree(scheduler, claim->queue);
    scheduler->room_freed = true;
    free(claim);
}

void claims_drop_reservations(struct scheduler *scheduler)
{
    MAP_EACH (struct queue, queue, scheduler->queues)
        if (queue->reservation)
            claims_drop(scheduler, queue->reservation->line);
}

void claims_drop_on_cluster(struct scheduler *scheduler, const struct capacity *cluster)
{
    MAP_EACH (struct scheduler_shape, shape, scheduler->shapes) {
        struct line *line;
        LIST_FOREACH (line, &shape->lines, link)
            if (line->claim && line->claim->booking.cluster == cluster)
                claims_drop(scheduler, line);
    }
}

bool claims_still_stands(struct search *search)
{
    const struct claim *claim = search->line->claim;
    const struct booking *booking = &claim->booking;
    if (search_obstacle(search, booking->cluster) != OBSTACLE_NONE)
        return false;
    if (!claim->preempting)
        return claim->quota_only != charges_fit(&booking->charges) &&
               booking_has_room(booking, ROOM_DRAINED);
    size_t mark = search->lifted.count;
    size_t awaited = preemption_lift_stopping(search);
    bool stands =
        awaited > 0 && charges_fit(&booking->charges) && booking_has_room(booking, ROOM_NOW);
    search_restore_to(search, mark);
    return stands;
}

static bool nodes_still_suit(struct search *search, const struct claim *claim)
{
    const struct capacity *cluster = claim->booking.cluster;
    const struct confinement *confinements = flavors_confinements(&search->flavors);
    ARRAY_EACH (spot, claim->packing.spots)
        if (packing_judge_node(cluster, cluster->slots.items[spot->slot],
                               &search->shape->demand.pod_sets[spot->pod_set],
                               &confinements[spot->pod_set]) != NODE_SUITS)
            return false;
    return true;
}

bool claims_redeem(struct search *search)
{
    const struct claim *own = search->line->claim;
    if (!own->preempting || own->configuration != search->scheduler->configuration)
        return false;
    size_t mark = search->lifted.count;
    struct claim *other;
    LIST_FOREACH (other, &search->scheduler->preemptors, link)
        search_lift(search, &other->booking);
    flavors_select(&search->flavors, own->assignment, 0);
    bool is_free = charges_fit(&own->booking.charges) &&
                   booking_has_room(&own->booking, ROOM_NOW) && nodes_still_suit(search, own);
    search_restore_to(search, mark);
    if (!is_free)
        return false;
    plan_release(&search->plan);
    search->plan = (struct plan){.assignment = own->assignment, .cluster = own->booking.cluster};
    ARRAY_EACH (spot, own->packing.spots)
        ARRAY_ADD(search->plan.packing.spots, *spot);
    return true;
}

static bool outranks(const struct search *search, const struct claim *claim)
{
    struct heap_item order = {.rank = search->shape->priority, .key = search->job_id};
    return heap_precedes(&order, &claim->line->order);
}

bool claims_may_reserve(const struct search *search)
{
    return !search->queue->reservation || outranks(search, search->queue->reservation);
}

static bool fits_own_quota(struct search *search)
{
    for (size_t assignment = 0; assignment < search->flavors.assignments; assignment++) {
        flavors_select(&search->flavors, assignment, search->shape->demand.full_size);
        if (!charges_borrow(&search->flavors.charges))
            return true;
    }
    return false;
}

void claims_lift_reservations(struct search *search)
{
    struct claim *claim;
    LIST_FOREACH (claim, &search->scheduler->reservations, link)
        search_lift(search, &claim->booking);
}

void claims_lift_yielding(struct search *search)
{
    struct claim *own = search->line->claim;
    struct claim *claim;
    if (own)
        search_lift(search, &own->booking);
    if (own && own->preempting) {
        claims_lift_reservations(search);
        return;
    }

    if (LIST_EMPTY(&search->scheduler->reservations))
        return;
    bool entitled = fits_own_quota(search);
    LIST_FOREACH (claim, &search->scheduler->reservations, link)
        if (outranks(search, claim) ||
            (entitled && claim->borrows && claim->queue != search->queue))
            search_lift(search, &claim->booking);
}
