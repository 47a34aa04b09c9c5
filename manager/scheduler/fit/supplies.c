#include "manager/scheduler/fit/supplies.h"

#include <stdlib.h>

enum {
    SHARE_WORK = 50
};

void supplies_open(struct supplies *supplies, const struct candidates *candidates,
                   struct capacity *cluster, bool to_shrink)
{
    *supplies = (struct supplies){.candidates = candidates};
    ARRAY_EACH (donor, candidates->donors) {
        struct candidate_cursor first = candidates_first(candidates, donor, cluster, to_shrink);
        if (first.attempt)
            ARRAY_ADD(supplies->list, (struct supply){first, first});
    }
}

void supplies_release(struct supplies *supplies)
{
    free(supplies->list.items);
}

bool supplies_are_empty(const struct supplies *supplies)
{
    return supplies->list.count == 0;
}

static struct account *account_of(const struct supply *supply)
{
    return queue_account(supply->next.donor->queue);
}

/* NULL once the supply has run out. */
static struct scheduler_attempt *draw(const struct supplies *supplies, struct supply *supply)
{
    while (supply->next.attempt) {
        struct scheduler_attempt *attempt = supply->next.attempt;
        candidates_advance(supplies->candidates, &supply->next);
        if (admitted_booking(attempt)->applied)
            return attempt;
    }
    return NULL;
}

/* In order */

static bool precedes(const struct supply *supply, const struct supply *other)
{
    if (supply->next.donor->tier != other->next.donor->tier)
        return supply->next.donor->tier < other->next.donor->tier;
    return admitted_compare(admitted_entry(supply->next.attempt),
                            admitted_entry(other->next.attempt)) < 0;
}

static struct supply *earliest(const struct supplies *supplies)
{
    struct supply *best = NULL;
    ARRAY_EACH (supply, supplies->list)
        if (supply->next.attempt && (!best || precedes(supply, best)))
            best = supply;
    *supplies->candidates->search->grounds.work += 2 * (int64_t)supplies->list.count;
    return best;
}

static struct scheduler_attempt *next_in_order(struct supplies *supplies)
{
    for (struct supply *supply; (supply = earliest(supplies));) {
        struct scheduler_attempt *attempt = supply->next.attempt;
        if (!candidates_donor_is_liable(supplies->candidates, supply->next.donor)) {
            supply->next.attempt = NULL;
            continue;
        }
        candidates_advance(supplies->candidates, &supply->next);
        if (admitted_booking(attempt)->applied)
            return attempt;
    }
    return NULL;
}

/* By fair shares. The job's charges are in use throughout. */

/* Two are compared by the branches at which they part. On a tie, a cohort goes before a queue. */
static bool is_richer(const struct supply *supply, const struct supply *other)
{
    const struct account *branch = account_branch(account_of(supply), account_of(other));
    const struct account *rival = account_branch(account_of(other), account_of(supply));
    int order = share_compare(account_standing(branch), account_standing(rival));
    if (order)
        return order > 0;
    return account_owner(rival) && (!account_owner(branch) || precedes(supply, other));
}

static struct supply *richest(const struct supplies *supplies)
{
    struct supply *best = NULL;
    ARRAY_EACH (supply, supplies->list)
        if (supply->next.attempt && (!best || is_richer(supply, best)))
            best = supply;
    *supplies->candidates->search->grounds.work += SHARE_WORK * (int64_t)supplies->list.count;
    return best;
}

static struct share standing_without(const struct account *branch,
                                     struct scheduler_attempt *attempt)
{
    const charge_list *charges = &admitted_booking(attempt)->charges;
    const struct booking *cut = resizes_cut_booking(attempt);
    const charge_list *gone = cut ? &cut->charges : &(charge_list){0};
    charge_list_use(gone, 1);
    charge_list_use(charges, -1);
    struct share share = account_standing(branch);
    charge_list_use(charges, 1);
    charge_list_use(gone, -1);
    return share;
}

/* NULL if the supply has nothing more to give in this round. */
static struct scheduler_attempt *draw_fairly(const struct supplies *supplies, struct supply *supply)
{
    const struct search *search = supplies->candidates->search;
    if (!candidates_donor_is_liable(supplies->candidates, supply->next.donor))
        return NULL;
    if (supply->next.donor->tier != TIER_BORROWER)
        return draw(supplies, supply);
    struct account *own = queue_account(search->queue);
    const struct account *branch = account_branch(account_of(supply), own);
    struct share share = account_standing(account_branch(own, account_of(supply)));
    int order = share_compare(share, account_standing(branch));
    if (order > 0 || (order == 0 && supplies->is_second_round))
        return NULL;
    struct scheduler_attempt *attempt = draw(supplies, supply);
    if (supplies->is_second_round) {
        if (!supply->next.to_shrink)
            supply->next.attempt = NULL;
        return attempt;
    }
    for (; attempt && share_compare(share, standing_without(branch, attempt)) > 0;
         attempt = draw(supplies, supply))
        *search->grounds.work += SHARE_WORK;
    return attempt;
}

static struct scheduler_attempt *next_from_richest(struct supplies *supplies)
{
    for (struct supply *supply; (supply = richest(supplies));) {
        struct scheduler_attempt *attempt = draw_fairly(supplies, supply);
        if (attempt)
            return attempt;
        supply->next.attempt = NULL;
    }
    if (supplies->is_second_round)
        return NULL;
    supplies->is_second_round = true;
    ARRAY_EACH (supply, supplies->list)
        if (supply->first.donor->tier == TIER_BORROWER)
            supply->next = supply->first;
    return next_from_richest(supplies);
}

struct scheduler_attempt *supplies_next(struct supplies *supplies)
{
    const struct search *search = supplies->candidates->search;
    if (!configuration_is_fair(search->grounds.configuration))
        return next_in_order(supplies);
    charge_list_use(search->charges, 1);
    struct scheduler_attempt *attempt = next_from_richest(supplies);
    charge_list_use(search->charges, -1);
    return attempt;
}
