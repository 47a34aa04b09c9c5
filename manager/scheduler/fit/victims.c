/* Candidates are taken, which lifts their bookings, until the job fits. Then those that it can do
 * without are put back. */
#include "manager/scheduler/fit/victims.h"

#include <stdlib.h>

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
    bool room_is_short;  /* a packing has failed, and nothing taken since could change that */
    uint32_t first_slot; /* see struct packing_request */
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

static bool job_fits_yet(struct choice *choice)
{
    if (job_fits(choice))
        return true;
    choice->room_is_short = choice->room_is_short || quota_suffices(choice);
    return false;
}

static void take(struct choice *choice, struct scheduler_attempt *victim)
{
    struct booking *booking = admitted_booking(victim);
    booking_lift(booking);
    *choice->search->grounds.work += 40 + 10 * (int64_t)booking->holdings.count;
    ARRAY_ADD(choice->plan->victims, victim);
    if (choice->room_is_short &&
        packing_could_use(booking->cluster, &choice->search->gang, &booking->holdings))
        choice->room_is_short = false;
}

static struct scheduler_attempt *advance(const struct choice *choice, struct supply *supply)
{
    struct scheduler_attempt *candidate = supply->next;
    supply->next = candidates_next(choice->candidates, supply->donor, candidate);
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
    /* Taking too many does no harm, since the needless are put back; so look ever less often. */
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
        if (choice->plan->victims.count < next_look)
            continue;
        next_look += next_look / 4 + 1;
        if (job_fits_yet(choice))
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

/* Putting back */

/* Whether the job fits now that a victim has been put back. `known` is the last packing that
 * succeeded. Room only shrinks from here on, so first fit would pass over the same nodes again, and
 * would find the same spots unless the victim is on one. Once pod sets have had to change places,
 * even a failure on the way bears on the outcome, and there is no such shortcut. */
static bool fits_without(struct choice *choice, const struct booking *spared, struct packing *known)
{
    if (!known->reordered && !packing_meets(known, &spared->holdings))
        return quota_suffices(choice);
    choice->first_slot = known->spots.count ? known->spots.items[0].slot : 0;
    if (!job_fits(choice))
        return false;
    packing_copy(known, &choice->plan->packing);
    return true;
}

/* Puts back, last first, each victim that the job can do without. */
static bool spare_some(struct choice *choice, struct packing *known)
{
    attempt_list *victims = &choice->plan->victims;
    size_t before = victims->count;
    for (size_t i = victims->count; i-- > 0;) {
        struct booking *booking = admitted_booking(victims->items[i]);
        booking_apply(booking);
        *choice->search->grounds.work += 20 + 10 * (int64_t)booking->holdings.count;
        if (!fits_without(choice, booking, known))
            booking_lift(booking);
    }
    victims->count = 0;
    for (size_t i = 0; i < before; i++)
        if (!admitted_booking(victims->items[i])->applied)
            victims->items[victims->count++] = victims->items[i];
    return victims->count < before;
}

static bool choose_among_supplies(struct choice *choice)
{
    struct search *search = choice->search;
    struct plan *plan = choice->plan;
    struct packing_request request = search_request(search, 0, ROOM_DRAINED);
    if (!packing_may_fit(plan->cluster, &request, search->grounds.work)) {
        search->lacked_room = true;
        return false;
    }
    if (!(configuration_is_fair(search->grounds.configuration) ? take_fairly(choice)
                                                               : take_in_order(choice)))
        return false;
    SCOPED(packing_release) struct packing known = {0};
    packing_copy(&known, &plan->packing);
    /* First fit is not monotonic: sparing one victim can make another needless. */
    while (spare_some(choice, &known))
        continue;
    return plan->victims.count > 0 && job_fits(choice);
}

bool victims_choose(const struct candidates *candidates, struct plan *plan)
{
    struct choice choice = {candidates, candidates->search, .plan = plan};
    ARRAY_EACH (donor, candidates->donors) {
        struct scheduler_attempt *first = candidates_first(candidates, donor, plan->cluster);
        if (first)
            ARRAY_ADD(choice.supplies, (struct supply){donor, first, .next = first});
    }
    bool found = choice.supplies.count > 0 && choose_among_supplies(&choice);
    plan->borrows = charge_list_borrows(choice.search->charges);
    ARRAY_EACH (victim, plan->victims)
        booking_apply(admitted_booking(*victim));
    free(choice.supplies.items);
    return found;
}
