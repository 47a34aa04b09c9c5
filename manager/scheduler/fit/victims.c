/* Candidates are taken, which lifts their bookings, until the job fits. Then those that it can do
 * without are put back. */
#include "manager/scheduler/fit/victims.h"

#include <stdlib.h>

#include "manager/scheduler/fit/cuts.h"

/* One donor's candidates on the cluster. */
struct supply {
    const struct donor *donor;
    struct scheduler_attempt *first;
    struct scheduler_attempt *next; /* NULL once there are no more */

    /* For fair sharing. */
    struct account *branch;
    double own_share; /* of the preemptor's side, with the job */
    bool entitled;
};

struct choice {
    const struct candidates *candidates;
    struct search *search;
    struct plan *plan;
    ARRAY(struct supply) supplies;
    bool shrinks;       /* candidates are being shrunk, and not evicted */
    attempt_list tried; /* those that have had a cut */
    bool has_shrunk;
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

static bool quota_suffices(const struct choice *choice)
{
    const charge_list *charges = choice->search->charges;
    return charge_list_fits(charges) &&
           !(choice->candidates->within_nominal && charge_list_borrows(charges));
}

static bool job_fits(struct choice *choice)
{
    struct search *search = choice->search;
    if (choice->room_is_short || !quota_suffices(choice))
        return false;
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

static void take(struct choice *choice, struct scheduler_attempt *victim)
{
    if (choice->shrinks) {
        take_pods(choice, victim, false);
        return;
    }
    set_evicted(victim, true);
    ARRAY_ADD(choice->plan->victims, victim);
    note_taken(choice, admitted_booking(victim));
}

static struct scheduler_attempt *advance(const struct choice *choice, struct supply *supply)
{
    struct scheduler_attempt *candidate = supply->next;
    supply->next = candidates_next(choice->candidates, supply->donor, candidate, choice->shrinks);
    return candidate;
}

/* By their next candidates: other queues' go before those of the job's own. */
static int compare_supplies(const void *left, const void *right, void *own_queue)
{
    const struct admitted_entry *first = admitted_entry(((const struct supply *)left)->next);
    const struct admitted_entry *second = admitted_entry(((const struct supply *)right)->next);
    if ((first->queue == own_queue) != (second->queue == own_queue))
        return first->queue == own_queue ? 1 : -1;
    return admitted_compare(first, second);
}

/* In order */

static struct supply *earliest(const struct choice *choice)
{
    struct supply *best = NULL;
    ARRAY_EACH (supply, choice->supplies)
        if (supply->next && (!best || compare_supplies(supply, best, choice->search->queue) < 0))
            best = supply;
    *choice->search->grounds.work += 2 * (int64_t)choice->supplies.count;
    return best;
}

static bool take_in_order(struct choice *choice)
{
    size_t next_look = 1;
    for (struct supply *supply; (supply = earliest(choice));) {
        if (!candidates_donor_is_liable(choice->candidates, supply->donor)) {
            supply->next = NULL;
            continue;
        }
        struct scheduler_attempt *candidate = advance(choice, supply);
        if (!candidates_is_liable(choice->candidates, candidate))
            continue;
        take(choice, candidate);
        if (job_fits_after_many(choice, &next_look))
            return true;
    }
    return job_fits_yet(choice);
}

/* By fair shares */

static void weigh(const struct choice *choice, struct supply *supply)
{
    const struct search *search = choice->search;
    struct account *own = queue_account(search->queue);
    struct account *other = queue_account(supply->donor->queue);
    supply->branch = account_branch(other, own);
    supply->entitled = other == own || candidates_job_is_entitled(search, other);
    charge_list_use(search->charges, 1);
    supply->own_share = account_share(account_branch(own, other));
    charge_list_use(search->charges, -1);
}

/* The one with candidates left whose side has the highest share. */
static struct supply *richest(const struct choice *choice)
{
    struct supply *best = NULL;
    charge_list_use(choice->search->charges, 1);
    ARRAY_EACH (supply, choice->supplies) {
        if (!supply->next)
            continue;
        struct account *account = queue_account(supply->donor->queue);
        struct account *leader = best ? queue_account(best->donor->queue) : NULL;
        if (!best || account_share(account_branch(account, leader)) >
                         account_share(account_branch(leader, account)))
            best = supply;
    }
    charge_list_use(choice->search->charges, -1);
    *choice->search->grounds.work += 50 * (int64_t)choice->supplies.count;
    return best;
}

/* The donor's share must be above the preemptor's. Taking victims only lowers it. */
static bool owes_more(const struct choice *choice, const struct supply *supply)
{
    return candidates_donor_is_liable(choice->candidates, supply->donor) &&
           (supply->entitled || supply->own_share < account_share(supply->branch));
}

/* Whether the donor's share would not end up below the preemptor's. */
static bool stays_ahead(const struct supply *supply, const struct booking *booking)
{
    charge_list_use(&booking->charges, -1);
    bool stays = supply->own_share <= account_share(supply->branch);
    charge_list_use(&booking->charges, 1);
    return stays;
}

static bool take_from_richest(struct choice *choice, bool gently)
{
    ARRAY_EACH (supply, choice->supplies)
        supply->next = supply->first;
    for (struct supply *supply; (supply = richest(choice));) {
        if (!owes_more(choice, supply)) {
            supply->next = NULL;
            continue;
        }
        struct scheduler_attempt *candidate = advance(choice, supply);
        const struct booking *booking = admitted_booking(candidate);
        if (!booking->applied || !candidates_is_liable(choice->candidates, candidate) ||
            (gently && !supply->entitled && !stays_ahead(supply, booking)))
            continue;
        take(choice, candidate);
        if (job_fits_yet(choice))
            return true;
    }
    return false;
}

static bool take_fairly(struct choice *choice)
{
    qsort_r(choice->supplies.items, choice->supplies.count, sizeof(struct supply), compare_supplies,
            choice->search->queue);
    ARRAY_EACH (supply, choice->supplies)
        weigh(choice, supply);
    return take_from_richest(choice, true) || take_from_richest(choice, false);
}

static bool take_candidates(struct choice *choice, bool shrinks)
{
    choice->shrinks = shrinks;
    choice->supplies.count = choice->taken = 0;
    ARRAY_EACH (donor, choice->candidates->donors) {
        struct scheduler_attempt *first =
            candidates_first(choice->candidates, donor, choice->plan->cluster, shrinks);
        if (first)
            ARRAY_ADD(choice->supplies, (struct supply){donor, first, .next = first});
    }
    if (choice->supplies.count == 0 || !may_fit_at_all(choice))
        return false;
    return configuration_is_fair(choice->search->grounds.configuration) ? take_fairly(choice)
                                                                        : take_in_order(choice);
}

/* Growth */

static bool shares_quota(const struct choice *choice, const struct scheduler_attempt *attempt)
{
    return account_contains(account_root(queue_account(choice->search->queue)),
                            queue_account(admitted_entry(attempt)->queue));
}

/* Growth elsewhere frees no room, but may hold the quota. */
static void take_distant_growth(struct choice *choice)
{
    const struct search_grounds *grounds = &choice->search->grounds;
    MAP_EACH (struct capacity, cluster, configuration_clusters(grounds->configuration)) {
        if (cluster == choice->plan->cluster || !capacity_facts(cluster)->online)
            continue;
        for (struct scheduler_attempt *attempt = resizes_first_grown(grounds->admitted, cluster);
             attempt; attempt = resizes_next_grown(attempt)) {
            *grounds->work += 10;
            if (quota_suffices(choice))
                return;
            if (shares_quota(choice, attempt))
                take_pods(choice, attempt, true);
        }
    }
}

static bool take_growth(struct choice *choice)
{
    struct admitted *admitted = choice->search->grounds.admitted;
    if (!resizes_any_grown(admitted) || !may_fit_at_all(choice))
        return false;
    size_t next_look = 1;
    for (struct scheduler_attempt *attempt = resizes_first_grown(admitted, choice->plan->cluster);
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
    if (choice->has_shrunk)
        spare_pods(choice, false);
    spare_pods(choice, true);
    ARRAY_EACH (attempt, choice->tried)
        if (is_cut(*attempt))
            cuts_record(plan, *attempt);
    return plan->victims.count + plan->cuts.count > 0 && job_fits(choice);
}

/* Sets `*has_shrunk` if that went beyond growth. */
static bool choose(const struct candidates *candidates, struct plan *plan, bool may_shrink,
                   bool *has_shrunk)
{
    struct choice choice = {candidates, candidates->search, .plan = plan};
    bool fits = take_growth(&choice);
    if (!fits && may_shrink) {
        fits = take_candidates(&choice, true);
        *has_shrunk = choice.has_shrunk = choice.taken > 0;
    }
    fits = (fits || take_candidates(&choice, false)) && spare_all(&choice);
    plan->borrows = charge_list_borrows(choice.search->charges);
    ARRAY_EACH (victim, plan->victims)
        set_evicted(*victim, false);
    ARRAY_EACH (attempt, choice.tried)
        cuts_undo(*attempt);
    packing_release(&choice.known);
    free(choice.supplies.items);
    free(choice.tried.items);
    return fits;
}

bool victims_choose(const struct candidates *candidates, struct plan *plan)
{
    bool has_shrunk = false;
    if (choose(candidates, plan, true, &has_shrunk))
        return true;
    if (!has_shrunk)
        return false;
    /* A shrink may have ended a queue's borrowing, and so shielded the only victims that help. */
    plan_move(plan, &(struct plan){.assignment = plan->assignment, .cluster = plan->cluster});
    return choose(candidates, plan, false, &has_shrunk);
}

bool victims_growth_may_help(const struct candidates *candidates)
{
    struct plan nowhere = {0};
    struct choice choice = {candidates, candidates->search, .plan = &nowhere};
    take_distant_growth(&choice);
    bool suffices = quota_suffices(&choice);
    ARRAY_EACH (attempt, choice.tried)
        cuts_undo(*attempt);
    free(choice.tried.items);
    return suffices;
}
