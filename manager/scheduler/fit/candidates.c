#include "manager/scheduler/fit/candidates.h"

#include <stdlib.h>

#include "manager/scheduler/fit/bans.h"

enum {
    CANDIDATE_WORK = 20,
    /* Attempts are kept by priority, so past use can reorder only so many at a time. */
    PAST_USE_BATCH = 256,
    PAST_USE_WORK = 200
};

/* Donors */

enum tier candidates_tier(const struct candidates *candidates, const struct queue *queue)
{
    if (queue == candidates->search->queue)
        return TIER_OWN;
    return candidates->owner && !account_contains(candidates->owner, queue_account(queue))
               ? TIER_OUTSIDER
               : TIER_BORROWER;
}

static bool borrows_contested(const struct donor *donor, const struct account *ancestor)
{
    ARRAY_EACH (quota, donor->wanted)
        if (quota_is_borrowed_by(*quota, ancestor))
            return true;
    return false;
}

bool candidates_donor_is_liable(const struct candidates *candidates, const struct donor *donor)
{
    const struct account *own = queue_account(candidates->search->queue);
    for (const struct account *account = queue_account(donor->queue);
         !account_contains(account, own); account = account_parent(account))
        if (!borrows_contested(donor, account))
            return false;
    return true;
}

int64_t candidates_borrowing_ceiling(const struct search *search)
{
    return (int64_t)tally_min((int64_t)search->priority - 1, search->rules->borrow_threshold);
}

static int64_t ceiling_of(const struct candidates *candidates, enum tier tier)
{
    const struct search *search = candidates->search;
    switch (tier == TIER_OWN ? search->rules->within_queue : search->rules->reclaim) {
    case PREEMPT_NEVER:
        return INT64_MIN;
    case PREEMPT_LOWER_OR_NEWER:
        return search->priority;
    default:
        break;
    }
    if (tier == TIER_BORROWER && !candidates->within_nominal &&
        !configuration_is_fair(search->grounds.configuration))
        return candidates_borrowing_ceiling(search);
    return tier != TIER_OWN && search->rules->reclaim == PREEMPT_ANY
               ? INT64_MAX
               : (int64_t)search->priority - 1;
}

/* An attempt on a silent cluster may never be confirmed to have ended, so to evict it would free
 * nothing. */
static void list_groups(const struct search *search, struct donor *donor)
{
    for (struct scheduler_attempt *first = NULL;
         (first = admitted_next_group(search->grounds.admitted, donor->queue, first));)
        if (admitted_entry(first)->priority <= donor->ceiling &&
            capacity_facts(admitted_booking(first)->cluster)->online)
            ARRAY_ADD(donor->groups, first);
}

static void assess_queue(struct candidates *candidates, struct queue *queue)
{
    enum tier tier = candidates_tier(candidates, queue);
    int64_t ceiling = ceiling_of(candidates, tier);
    *candidates->search->grounds.work += CANDIDATE_WORK;
    if (ceiling == INT64_MIN)
        return;
    struct donor donor = {queue, tier, .ceiling = ceiling};
    ACCOUNT_EACH_QUOTA (quota, queue_account(queue)) {
        if (donor.tier != TIER_OWN && !quota_is_borrowing(quota))
            continue;
        ARRAY_EACH (charge, candidates->contested)
            if (quota_is_akin(quota, charge->quota))
                ARRAY_ADD(donor.wanted, quota);
    }
    if (candidates_donor_is_liable(candidates, &donor))
        list_groups(candidates->search, &donor);
    if (donor.groups.count)
        ARRAY_ADD(candidates->donors, donor);
    else
        free(donor.wanted.items);
}

static void find_donors(struct candidates *candidates, const struct account *account)
{
    ACCOUNT_EACH_CHILD (child, account)
        find_donors(candidates, child);
    if (account_owner(account))
        assess_queue(candidates, account_owner(account));
}

/* Among the other members of the cohort above `own`, which contains the job's queue. Under fair
 * sharing a branch whose share is below the job's gives nothing, and the job's can fall only if
 * there are donors in its own. */
static void find_donors_beside(struct candidates *candidates, const struct account *own)
{
    const struct search *search = candidates->search;
    struct share least = {0};
    if (configuration_is_fair(search->grounds.configuration) && !candidates->owner &&
        candidates->donors.count == 0) {
        charge_list_use(search->charges, 1);
        least = account_standing(own);
        charge_list_use(search->charges, -1);
    }
    ACCOUNT_EACH_CHILD (branch, account_parent(own)) {
        *search->grounds.work += 2;
        if (branch != own && account_is_borrowing(branch) &&
            (least.value == 0 || share_compare(least, account_standing(branch)) <= 0))
            find_donors(candidates, branch);
    }
}

static const struct account *find_owner(const struct candidates *candidates)
{
    const struct search *search = candidates->search;
    const struct account *account = queue_account(search->queue);
    if (configuration_is_fair(search->grounds.configuration))
        return charge_list_borrows(&candidates->contested) ? NULL : account;
    for (; account_parent(account); account = account_parent(account))
        if (!charge_list_is_borrowed_by(search->charges, account))
            return account;
    return NULL;
}

void candidates_find(struct candidates *candidates, struct search *search, bool within_nominal)
{
    *candidates = (struct candidates){search, within_nominal,
                                      .only_lacks_room = charge_list_fits(search->charges)};
    ARRAY_EACH (charge, *search->charges)
        if (candidates->only_lacks_room || charge->amount > quota_available(charge->quota))
            ARRAY_ADD(candidates->contested, *charge);
    candidates->owner = find_owner(candidates);
    if (bans_find_excess(search))
        return;
    assess_queue(candidates, search->queue);
    search->may_reclaim |=
        ceiling_of(candidates, candidates->owner ? TIER_OUTSIDER : TIER_BORROWER) != INT64_MIN;
    for (const struct account *own = queue_account(search->queue);
         search->rules->reclaim != PREEMPT_NEVER && account_parent(own); own = account_parent(own))
        find_donors_beside(candidates, own);
}

void candidates_find_none(struct candidates *candidates, struct search *search)
{
    *candidates = (struct candidates){.search = search};
}

static void forget(struct reading *reading)
{
    free(reading->read.items);
    free(reading->heads.items);
}

void candidates_release(struct candidates *candidates)
{
    ARRAY_EACH (donor, candidates->donors) {
        free(donor->wanted.items);
        free(donor->groups.items);
        for (size_t i = 0; i < COUNT_OF(donor->nearby); i++) {
            forget(&donor->everywhere[i]);
            forget(&donor->nearby[i]);
        }
    }
    free(candidates->donors.items);
    free(candidates->contested.items);
}

/* Attempts */

static bool holds_contested(const struct donor *donor, struct scheduler_attempt *attempt)
{
    ARRAY_EACH (charge, admitted_booking(attempt)->charges)
        ARRAY_EACH (quota, donor->wanted)
            if (charge->quota == *quota)
                return true;
    return false;
}

/* On the job's cluster, any attempt of its own queue may be in its way. */
static bool policy_allows(const struct search *search, const struct candidate_cursor *cursor,
                          struct scheduler_attempt *attempt)
{
    const struct admitted_entry *entry = admitted_entry(attempt);
    bool is_own = cursor->donor->tier == TIER_OWN;
    /* Under ShortestFirst, a newer job may well have been ahead. */
    if (is_own && entry->priority == search->priority &&
        (entry->job_id < search->subject.job_id || search->rules->shortest_first))
        return false;
    return (is_own && cursor->cluster) || holds_contested(cursor->donor, attempt);
}

static bool is_protected(struct search *search, struct scheduler_attempt *attempt)
{
    const struct admitted_entry *entry = admitted_entry(attempt);
    int64_t minimum_run = queue_rules(entry->queue)->minimum_run;
    tally until = (tally)entry->placed_at + minimum_run;
    if (entry->stopping || minimum_run <= 0 || until <= search->now)
        return false;
    if (!search->protected_until || until < search->protected_until)
        search->protected_until = (int64_t)tally_min(until, CLOCK_NEVER);
    search->retry_at = (int64_t)tally_min(search->retry_at, until);
    return true;
}

static struct scheduler_attempt *next_in_group(struct scheduler_attempt *attempt, bool to_shrink)
{
    return to_shrink ? resizes_next_shrinkable(attempt) : admitted_next_in_group(attempt);
}

/* The first candidate in the attempt's group that is not before it. Accepts NULL. */
static struct scheduler_attempt *first_from(struct search *search,
                                            const struct candidate_cursor *cursor,
                                            struct scheduler_attempt *attempt)
{
    for (; attempt && admitted_entry(attempt)->priority <= cursor->donor->ceiling;
         attempt = next_in_group(attempt, cursor->to_shrink)) {
        *search->grounds.work += CANDIDATE_WORK;
        if (policy_allows(search, cursor, attempt) && !is_protected(search, attempt))
            return attempt;
    }
    return NULL;
}

bool candidates_exist(const struct candidates *candidates, enum tier last)
{
    ARRAY_EACH (donor, candidates->donors) {
        ARRAY_EACH (first, donor->groups) {
            struct candidate_cursor cursor = {.donor = donor,
                                              .cluster = admitted_booking(*first)->cluster};
            if (donor->tier <= last && first_from(candidates->search, &cursor, *first))
                return true;
        }
    }
    return false;
}

/* In order */

static int compare_past_use(const struct search *search, const struct scheduler_attempt *left,
                            const struct scheduler_attempt *right)
{
    const struct queue *queue = admitted_entry(left)->queue;
    if (queue != admitted_entry(right)->queue || !queue_rules(queue)->by_past_use ||
        admitted_local_queue(left) == admitted_local_queue(right))
        return 0;
    double first = local_queue_past_use(admitted_local_queue(left), search->now);
    double second = local_queue_past_use(admitted_local_queue(right), search->now);
    return (first < second) - (first > second);
}

int candidates_compare(const struct candidates *candidates, const struct scheduler_attempt *left,
                       const struct scheduler_attempt *right)
{
    const struct admitted_entry *first = admitted_entry(left);
    const struct admitted_entry *second = admitted_entry(right);
    int order = (int)candidates_tier(candidates, first->queue) -
                (int)candidates_tier(candidates, second->queue);
    if (order == 0)
        order = compare_past_use(candidates->search, left, right);
    return order || first->priority == second->priority ? order : admitted_compare(first, second);
}

struct scheduler_attempt **candidates_earliest(const attempt_list *heads, int64_t *work)
{
    struct scheduler_attempt **earliest = NULL;
    ARRAY_EACH (head, *heads)
        if (*head &&
            (!earliest || admitted_compare(admitted_entry(*head), admitted_entry(*earliest)) < 0))
            earliest = head;
    *work += 2 * (int64_t)heads->count;
    return earliest;
}

static void open_reading(struct search *search, const struct candidate_cursor *cursor,
                         struct reading *reading)
{
    struct admitted *admitted = search->grounds.admitted;
    reading->is_open = true;
    reading->cluster = cursor->cluster;
    reading->read.count = reading->heads.count = 0;
    *search->grounds.work += (int64_t)cursor->donor->groups.count;
    ARRAY_EACH (group, cursor->donor->groups) {
        struct capacity *cluster = admitted_booking(*group)->cluster;
        if (admitted_entry(*group)->stopping || (cursor->cluster && cluster != cursor->cluster))
            continue;
        struct scheduler_attempt *first =
            cursor->to_shrink ? resizes_first_shrinkable(admitted, cursor->donor->queue, cluster)
                              : *group;
        ARRAY_ADD(reading->heads, first_from(search, cursor, first));
    }
}

static int compare_in_batch(const void *left, const void *right, void *search)
{
    const struct scheduler_attempt *first = *(struct scheduler_attempt *const *)left;
    const struct scheduler_attempt *second = *(struct scheduler_attempt *const *)right;
    int order = compare_past_use(search, first, second);
    return order ? order : admitted_compare(admitted_entry(first), admitted_entry(second));
}

static void read_more(struct search *search, const struct candidate_cursor *cursor,
                      struct reading *reading)
{
    size_t before = reading->read.count;
    size_t limit = before + (queue_rules(cursor->donor->queue)->by_past_use ? PAST_USE_BATCH : 1);
    for (struct scheduler_attempt **head;
         reading->read.count < limit &&
         (head = candidates_earliest(&reading->heads, search->grounds.work));) {
        ARRAY_ADD(reading->read, *head);
        *head = first_from(search, cursor, next_in_group(*head, cursor->to_shrink));
    }
    size_t count = reading->read.count - before;
    if (count < 2)
        return;
    qsort_r(reading->read.items + before, count, sizeof(void *), compare_in_batch, search);
    *search->grounds.work += PAST_USE_WORK * (int64_t)count;
}

static void settle(struct search *search, struct candidate_cursor *cursor)
{
    struct donor *donor = cursor->donor;
    struct reading *reading =
        &(cursor->cluster ? donor->nearby : donor->everywhere)[cursor->to_shrink];
    if (!reading->is_open || reading->cluster != cursor->cluster)
        open_reading(search, cursor, reading);
    if (cursor->position == reading->read.count)
        read_more(search, cursor, reading);
    cursor->attempt =
        cursor->position < reading->read.count ? reading->read.items[cursor->position] : NULL;
}

struct candidate_cursor candidates_first(const struct candidates *candidates, struct donor *donor,
                                         struct capacity *cluster, bool to_shrink)
{
    struct candidate_cursor cursor = {.donor = donor, .cluster = cluster, .to_shrink = to_shrink};
    settle(candidates->search, &cursor);
    return cursor;
}

void candidates_advance(const struct candidates *candidates, struct candidate_cursor *cursor)
{
    cursor->position++;
    settle(candidates->search, cursor);
}
