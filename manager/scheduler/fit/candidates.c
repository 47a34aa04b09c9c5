#include "manager/scheduler/fit/candidates.h"

#include <stdlib.h>

enum {
    CANDIDATE_WORK = 20
};

bool candidates_job_is_entitled(const struct search *search, const struct account *other)
{
    const struct account *account = queue_account(search->queue);
    bool entitled = false;
    charge_list_use(search->charges, 1);
    for (; !entitled && !account_contains(account, other); account = account_parent(account)) {
        entitled = true;
        ARRAY_EACH (charge, *search->charges)
            entitled = entitled && !quota_is_borrowed_by(charge->quota, account);
    }
    charge_list_use(search->charges, -1);
    return entitled;
}

static bool is_contested(const struct candidates *candidates, const struct quota *quota)
{
    ARRAY_EACH (wanted, candidates->contested)
        if (quota_borrows_against(quota, wanted->quota))
            return true;
    return false;
}

bool candidates_donor_is_liable(const struct candidates *candidates, const struct donor *donor)
{
    ARRAY_EACH (quota, donor->borrowed)
        if (is_contested(candidates, *quota))
            return true;
    return donor->queue == candidates->search->queue;
}

bool candidates_is_liable(const struct candidates *candidates, struct scheduler_attempt *attempt)
{
    if (admitted_entry(attempt)->queue == candidates->search->queue)
        return true;
    ARRAY_EACH (charge, admitted_booking(attempt)->charges)
        if (is_contested(candidates, charge->quota))
            return true;
    return false;
}

/* Donors */

static int64_t cohort_ceiling(const struct candidates *candidates, const struct queue *other)
{
    const struct search *search = candidates->search;
    const struct queue_rules *rules = search->rules;
    int64_t lower = (int64_t)search->priority - 1;
    if (configuration_is_fair(search->grounds.configuration) || candidates->within_nominal ||
        candidates_job_is_entitled(search, queue_account(other)))
        return rules->reclaim == PREEMPT_ANY ? INT64_MAX : lower;
    return lower < rules->borrow_threshold ? lower : rules->borrow_threshold;
}

static int64_t own_ceiling(const struct search *search)
{
    enum preemption_policy policy = search->rules->within_queue;
    if (policy == PREEMPT_NEVER)
        return INT64_MIN;
    return (int64_t)search->priority - (policy == PREEMPT_LOWER_OR_NEWER ? 0 : 1);
}

static struct donor assess_queue(const struct candidates *candidates, struct queue *queue)
{
    const struct search *search = candidates->search;
    struct donor donor = {queue, .ceiling = INT64_MIN};
    *search->grounds.work += CANDIDATE_WORK;
    if (queue == search->queue) {
        donor.ceiling = own_ceiling(search);
    } else if (search->rules->reclaim != PREEMPT_NEVER) {
        ACCOUNT_EACH_QUOTA (quota, queue_account(queue))
            if (is_contested(candidates, quota))
                ARRAY_ADD(donor.borrowed, quota);
        if (donor.borrowed.count)
            donor.ceiling = cohort_ceiling(candidates, queue);
    }
    return donor;
}

static void find_donors(struct candidates *candidates, const struct account *account)
{
    ACCOUNT_EACH_CHILD (child, account)
        find_donors(candidates, child);
    if (!account_owner(account))
        return;
    struct donor donor = assess_queue(candidates, account_owner(account));
    if (donor.ceiling > INT64_MIN)
        ARRAY_ADD(candidates->donors, donor);
    else
        free(donor.borrowed.items);
}

void candidates_find(struct candidates *candidates, struct search *search, bool within_nominal)
{
    *candidates = (struct candidates){search, .within_nominal = within_nominal};
    bool short_of_quota = !charge_list_fits(search->charges);
    ARRAY_EACH (charge, *search->charges)
        if (!short_of_quota || charge->amount > quota_available(charge->quota))
            ARRAY_ADD(candidates->contested, *charge);
    find_donors(candidates, account_root(queue_account(search->queue)));
}

void candidates_find_none(struct candidates *candidates, struct search *search)
{
    *candidates = (struct candidates){.search = search};
}

void candidates_release(struct candidates *candidates)
{
    ARRAY_EACH (donor, candidates->donors)
        free(donor->borrowed.items);
    free(candidates->donors.items);
    free(candidates->contested.items);
}

/* Attempts */

static bool policy_allows(const struct search *search, const struct donor *donor,
                          struct scheduler_attempt *attempt)
{
    const struct admitted_entry *entry = admitted_entry(attempt);
    if (donor->queue == search->queue)
        return entry->priority != search->priority || entry->job_id >= search->subject.job_id;
    ARRAY_EACH (charge, admitted_booking(attempt)->charges)
        ARRAY_EACH (quota, donor->borrowed)
            if (charge->quota == *quota)
                return true;
    return false;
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
static struct scheduler_attempt *first_from(const struct candidates *candidates,
                                            const struct donor *donor,
                                            struct scheduler_attempt *attempt, bool to_shrink)
{
    struct search *search = candidates->search;
    for (; attempt && admitted_entry(attempt)->priority <= donor->ceiling;
         attempt = next_in_group(attempt, to_shrink)) {
        *search->grounds.work += CANDIDATE_WORK;
        if (policy_allows(search, donor, attempt) && !is_protected(search, attempt))
            return attempt;
    }
    return NULL;
}

struct scheduler_attempt *candidates_first(const struct candidates *candidates,
                                           const struct donor *donor, struct capacity *cluster,
                                           bool to_shrink)
{
    struct admitted *admitted = candidates->search->grounds.admitted;
    return first_from(candidates, donor,
                      to_shrink ? resizes_first_shrinkable(admitted, donor->queue, cluster)
                                : admitted_first_running(admitted, donor->queue, cluster),
                      to_shrink);
}

struct scheduler_attempt *candidates_next(const struct candidates *candidates,
                                          const struct donor *donor,
                                          struct scheduler_attempt *previous, bool to_shrink)
{
    return first_from(candidates, donor, next_in_group(previous, to_shrink), to_shrink);
}

bool candidates_exist(const struct candidates *candidates)
{
    struct admitted *admitted = candidates->search->grounds.admitted;
    ARRAY_EACH (donor, candidates->donors)
        for (struct scheduler_attempt *first = NULL;
             (first = admitted_next_group(admitted, donor->queue, first));)
            if (first_from(candidates, donor, first, false))
                return true;
    return false;
}
