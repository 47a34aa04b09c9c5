/* Candidates are taken, which lifts their bookings, until the job fits. Then those that it can do
 * without are put back. */
#include "manager/scheduler/fit/victims.h"

#include <stdlib.h>

#include "manager/scheduler/fit/cuts.h"
#include "manager/scheduler/fit/supplies.h"

/* The first way is the best. Taking from a queue may end its borrowing, and so shield the only
 * victims that help; the other ways leave out what may have done that. */
struct way {
    bool may_shrink;
    bool nearest_first; /* the cluster's own candidates go before those elsewhere */
};

struct choice {
    const struct candidates *candidates;
    struct search *search;
    struct plan *plan;
    struct way way;
    attempt_list tried; /* those that have had a cut */
    bool took_distant;  /* from another queue, on another cluster */
    bool has_shrunk;    /* in another queue */
    bool went_beyond_growth;
    size_t taken;
    enum {
        ROOM_UNKNOWN,
        ROOM_POSSIBLE,
        ROOM_IMPOSSIBLE
    } prospect;
    struct packing known; /* see fits_without() */
    bool room_is_short;   /* a packing has failed, and nothing taken since could change that */
    uint32_t first_slot;  /* see struct packing_request */
};

bool victims_quota_suffices(const struct candidates *candidates)
{
    const charge_list *charges = candidates->search->charges;
    return charge_list_fits(charges) &&
           !(candidates->within_nominal && charge_list_borrows(charges));
}

static bool quota_suffices(const struct choice *choice)
{
    return victims_quota_suffices(choice->candidates);
}

static bool job_fits(struct choice *choice)
{
    struct search *search = choice->search;
    if (choice->room_is_short || !quota_suffices(choice))
        return false;
    if (!choice->plan->cluster)
        return true;
    struct packing_request request = search_request(search, 0, ROOM_NOW);
    request.first_slot = choice->first_slot;
    if (packing_find(&choice->plan->packing, choice->plan->cluster, &request, search->grounds.work))
        return true;
    search->lacked_room = true;
    return false;
}

/* False if the job would find no room even without all of Ferry's attempts. */
static bool may_fit_at_all(struct choice *choice)
{
    struct search *search = choice->search;
    if (!choice->plan->cluster)
        return true;
    if (choice->prospect == ROOM_UNKNOWN) {
        struct packing_request request = search_request(search, 0, ROOM_DRAINED);
        bool may_fit = packing_may_fit(choice->plan->cluster, &request, search->grounds.work);
        choice->prospect = may_fit ? ROOM_POSSIBLE : ROOM_IMPOSSIBLE;
        search->lacked_room = search->lacked_room || !may_fit;
    }
    return choice->prospect == ROOM_POSSIBLE;
}

static bool job_fits_yet(struct choice *choice)
{
    if (job_fits(choice))
        return true;
    choice->room_is_short = choice->room_is_short || quota_suffices(choice);
    return false;
}

/* Taking too many does no harm, since the needless are put back; so this looks ever less often. */
static bool job_fits_after_many(struct choice *choice, size_t *next_look)
{
    if (choice->taken < *next_look)
        return false;
    *next_look = choice->taken + choice->taken / 4 + 1;
    return job_fits_yet(choice);
}

static void note_taken(struct choice *choice, const struct booking *booking)
{
    *choice->search->grounds.work += 40 + 10 * (int64_t)booking->holdings.count;
    choice->taken++;
    if (choice->room_is_short && booking->cluster == choice->plan->cluster &&
        packing_could_use(booking->cluster, &choice->search->gang, &booking->holdings))
        choice->room_is_short = false;
}

/* Its cut, if it has one, is in force only while it is not evicted. */
static void set_evicted(struct scheduler_attempt *victim, bool evicted)
{
    struct booking *cut = resizes_cut_booking(victim);
    (evicted ? booking_lift : booking_apply)(admitted_booking(victim));
    if (cut)
        (evicted ? booking_apply : booking_lift)(cut);
}

static void take_pods(struct choice *choice, struct scheduler_attempt *victim, bool only_grown)
{
    cuts_try_most(&choice->tried, victim, only_grown);
    note_taken(choice, resizes_cut_booking(victim));
}

static void take(struct choice *choice, struct scheduler_attempt *victim, bool shrinks)
{
    struct booking *booking = admitted_booking(victim);
    if (admitted_entry(victim)->queue != choice->search->queue) {
        choice->has_shrunk |= shrinks;
        choice->took_distant |= choice->plan->cluster && booking->cluster != choice->plan->cluster;
    }
    if (shrinks) {
        choice->went_beyond_growth = true;
        take_pods(choice, victim, false);
        return;
    }
    set_evicted(victim, true);
    ARRAY_ADD(choice->plan->victims, victim);
    note_taken(choice, booking);
}

/* Takes candidates on any cluster until there is the quota. False if it needed none. */
static bool take_for_quota(struct choice *choice, bool shrinks)
{
    if (quota_suffices(choice))
        return false;
    SCOPED(supplies_release) struct supplies supplies;
    supplies_open(&supplies, choice->candidates, NULL, shrinks);
    if (supplies_are_empty(&supplies) || !may_fit_at_all(choice))
        return false;
    for (struct scheduler_attempt *next;
         !quota_suffices(choice) && (next = supplies_next(&supplies));)
        take(choice, next, shrinks);
    return true;
}

/* Takes candidates on the plan's cluster until the job fits. */
static bool take_for_room(struct choice *choice, bool shrinks)
{
    if (!choice->plan->cluster)
        return false;
    SCOPED(supplies_release) struct supplies supplies;
    supplies_open(&supplies, choice->candidates, choice->plan->cluster, shrinks);
    if (supplies_are_empty(&supplies) || !may_fit_at_all(choice))
        return false;
    size_t next_look = 1;
    choice->taken = 0;
    for (struct scheduler_attempt *next; (next = supplies_next(&supplies));) {
        take(choice, next, shrinks);
        if (job_fits_after_many(choice, &next_look))
            return true;
    }
    return job_fits_yet(choice);
}

static bool take_candidates(struct choice *choice, bool shrinks)
{
    if (choice->way.nearest_first && take_for_room(choice, shrinks))
        return true;
    if (take_for_quota(choice, shrinks) && job_fits_yet(choice))
        return true;
    return !choice->way.nearest_first && take_for_room(choice, shrinks);
}

/* Growth */

/* Growth elsewhere frees no room, but may hold the quota. */
static void take_distant_growth(struct choice *choice)
{
    const struct search_grounds *grounds = &choice->search->grounds;
    attempt_list heads = {0};
    MAP_EACH (struct capacity, cluster, configuration_clusters(grounds->configuration))
        if (cluster != choice->plan->cluster && capacity_facts(cluster)->online)
            ARRAY_ADD(heads, resizes_first_grown(grounds->admitted, cluster));
    for (struct scheduler_attempt **head;
         !quota_suffices(choice) && (head = candidates_earliest(&heads, grounds->work));) {
        struct scheduler_attempt *attempt = *head;
        *head = resizes_next_grown(attempt);
        *grounds->work += 10;
        if (queue_shares_quota(choice->search->queue, admitted_entry(attempt)->queue))
            take_pods(choice, attempt, true);
    }
    free(heads.items);
}

static bool take_growth(struct choice *choice)
{
    struct admitted *admitted = choice->search->grounds.admitted;
    struct capacity *cluster = choice->plan->cluster;
    if (!resizes_any_grown(admitted) || !may_fit_at_all(choice))
        return false;
    size_t next_look = 1;
    for (struct scheduler_attempt *attempt = cluster ? resizes_first_grown(admitted, cluster)
                                                     : NULL;
         attempt; attempt = resizes_next_grown(attempt)) {
        take_pods(choice, attempt, true);
        if (job_fits_after_many(choice, &next_look))
            return true;
    }
    if (!quota_suffices(choice))
        take_distant_growth(choice);
    return choice->tried.count > 0 && job_fits_yet(choice);
}

/* Putting back */

static bool job_fits_again(void *context)
{
    struct choice *choice = context;
    const spot_list *spots = &choice->known.spots;
    choice->first_slot = spots->count ? spots->items[0].slot : 0;
    if (!job_fits(choice))
        return false;
    packing_copy(&choice->known, &choice->plan->packing);
    return true;
}

/* Whether the job fits now that a booking has been put back. `known` is the last packing that
 * succeeded. Room only shrinks from here on, so first fit would pass over the same nodes again, and
 * would find the same spots unless the booking is on one. Once pod sets have had to change places,
 * even a failure on the way bears on the outcome, and there is no such shortcut. */
static bool fits_without(struct choice *choice, const struct booking *spared)
{
    *choice->search->grounds.work += 20 + 10 * (int64_t)spared->holdings.count;
    if (spared->cluster != choice->plan->cluster ||
        (!choice->known.reordered && !packing_meets(&choice->known, &spared->holdings)))
        return quota_suffices(choice);
    return job_fits_again(choice);
}

/* Puts back, last first, each victim that the job can do without. */
static bool spare_some(struct choice *choice)
{
    attempt_list *victims = &choice->plan->victims;
    size_t before = victims->count;
    for (size_t i = victims->count; i-- > 0;) {
        set_evicted(victims->items[i], false);
        if (!fits_without(choice, admitted_booking(victims->items[i])))
            set_evicted(victims->items[i], true);
    }
    victims->count = 0;
    for (size_t i = 0; i < before; i++)
        if (!admitted_booking(victims->items[i])->applied)
            victims->items[victims->count++] = victims->items[i];
    return victims->count < before;
}

static bool is_cut(struct scheduler_attempt *attempt)
{
    return admitted_booking(attempt)->applied && resizes_cut_booking(attempt);
}

static bool is_needless(struct choice *choice, struct booking *cut)
{
    booking_apply(cut);
    bool fits = fits_without(choice, cut);
    booking_lift(cut);
    return fits;
}

/* Puts back, last first, the pods that the job can do without. */
static void spare_pods(struct choice *choice, bool also_grown)
{
    for (size_t i = choice->tried.count; i-- > 0;) {
        struct scheduler_attempt *attempt = choice->tried.items[i];
        if (!is_cut(attempt))
            continue;
        bool keeps_growth = !also_grown && cuts_has_growth(attempt);
        if (!keeps_growth && is_needless(choice, resizes_cut_booking(attempt)))
            cuts_undo(attempt);
        else
            cuts_lessen(attempt, keeps_growth, job_fits_again, choice);
    }
}

static bool spare_all(struct choice *choice)
{
    struct plan *plan = choice->plan;
    packing_copy(&choice->known, &plan->packing);
    /* First fit is not monotonic: sparing one victim can make another needless. */
    while (spare_some(choice))
        continue;
    if (choice->went_beyond_growth)
        spare_pods(choice, false);
    spare_pods(choice, true);
    ARRAY_EACH (attempt, choice->tried)
        if (is_cut(*attempt))
            cuts_record(plan, *attempt);
    return plan->victims.count + plan->cuts.count > 0 && job_fits(choice);
}

/* For a choice that was made for quota alone. */
static void find_room(struct choice *choice)
{
    ARRAY_EACH (target, choice->search->targets) {
        choice->plan->cluster = target->cluster;
        if (job_fits(choice))
            return;
    }
    choice->plan->cluster = NULL;
}

static bool choose(struct choice *choice)
{
    struct plan *plan = choice->plan;
    bool fits = (take_growth(choice) || (choice->way.may_shrink && take_candidates(choice, true)) ||
                 take_candidates(choice, false)) &&
                spare_all(choice);
    if (fits && !plan->cluster)
        find_room(choice);
    plan_note_borrowing(plan, choice->search->charges);
    plan->owner = choice->candidates->owner;
    plan->only_lacks_room = choice->candidates->only_lacks_room;
    ARRAY_EACH (victim, plan->victims)
        set_evicted(*victim, false);
    ARRAY_EACH (attempt, choice->tried)
        cuts_undo(*attempt);
    packing_release(&choice->known);
    free(choice->tried.items);
    return fits;
}

bool victims_choose(const struct candidates *candidates, struct plan *plan)
{
    bool any_shrinkable = resizes_any_shrinkable(candidates->search->grounds.admitted);
    for (struct way way = {.may_shrink = any_shrinkable};;) {
        struct choice choice = {candidates, candidates->search, plan, .way = way};
        if (choose(&choice))
            return true;
        if (choice.took_distant && !way.nearest_first)
            way.nearest_first = true;
        else if (choice.has_shrunk)
            way = (struct way){.may_shrink = false};
        else
            return false;
        plan_move(plan, &(struct plan){.assignment = plan->assignment, .cluster = plan->cluster});
    }
}
