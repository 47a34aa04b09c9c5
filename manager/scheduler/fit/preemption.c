#include "manager/scheduler/fit/preemption.h"

#include "common/base/text.h"
#include "manager/scheduler/fit/victims.h"
#include "manager/scheduler/fit/yielding.h"

enum {
    CLUSTER_CHOICES = 4 /* how many workable clusters are compared */
};

/* The one that would be taken last; or NULL. */
static const struct scheduler_attempt *dearest_victim(const struct candidates *candidates,
                                                      const struct plan *plan)
{
    const struct scheduler_attempt *dearest = NULL;
    ARRAY_EACH (victim, plan->victims) {
        int order = dearest ? candidates_compare(candidates, *victim, dearest) : 1;
        if (order ? order > 0
                  : admitted_compare(admitted_entry(*victim), admitted_entry(dearest)) > 0)
            dearest = *victim;
    }
    return dearest;
}

static int64_t count_cut_pods(const struct plan *plan, bool with_grown)
{
    int64_t pods = 0;
    ARRAY_EACH (cut, plan->cuts)
        pods += with_grown || !cut->only_grown ? cut->total : 0;
    return pods;
}

static bool is_cheaper(const struct candidates *candidates, const struct plan *plan,
                       const struct plan *other)
{
    const struct scheduler_attempt *dearest = dearest_victim(candidates, plan);
    const struct scheduler_attempt *rival = dearest_victim(candidates, other);
    int order = dearest && rival ? candidates_compare(candidates, dearest, rival) : 0;
    if (order)
        return order < 0;
    if (plan->victims.count != other->victims.count)
        return plan->victims.count < other->victims.count;
    if (count_cut_pods(plan, false) != count_cut_pods(other, false))
        return count_cut_pods(plan, false) < count_cut_pods(other, false);
    if (count_cut_pods(plan, true) != count_cut_pods(other, true))
        return count_cut_pods(plan, true) < count_cut_pods(other, true);
    return dearest && rival && admitted_compare(admitted_entry(dearest), admitted_entry(rival)) < 0;
}

static bool compare_clusters(const struct candidates *candidates, struct plan *best)
{
    const struct search *search = candidates->search;
    size_t found = 0;
    ARRAY_EACH (target, search->targets) {
        SCOPED(plan_release)
        struct plan trial = {.assignment = best->assignment, .cluster = target->cluster};
        if (!victims_choose(candidates, &trial))
            continue;
        if (found++ == 0 || is_cheaper(candidates, &trial, best))
            plan_move(best, &trial);
        if (found == CLUSTER_CHOICES)
            break;
    }
    return found > 0;
}

/* Quota is the same everywhere, so its victims are chosen once. Only if that leaves no cluster with
 * room does each need a choice of its own. */
static bool choose_victims(const struct candidates *candidates, struct plan *best)
{
    if (candidates->search->targets.count == 0)
        return false;
    if (!victims_quota_suffices(candidates)) {
        SCOPED(plan_release) struct plan trial = {.assignment = best->assignment};
        if (!victims_choose(candidates, &trial))
            return false;
        if (trial.cluster) {
            plan_move(best, &trial);
            return true;
        }
    }
    return compare_clusters(candidates, best);
}

static bool fits_without_victims(struct search *search, struct plan *plan)
{
    if (!charge_list_fits(search->charges))
        return false;
    plan_note_borrowing(plan, search->charges);
    struct packing_request request = search_request(search, 0, ROOM_NOW);
    ARRAY_EACH (target, search->targets) {
        plan->cluster = target->cluster;
        if (packing_find(&plan->packing, plan->cluster, &request, search->grounds.work))
            return true;
        search->lacked_room = true;
    }
    return false;
}

/* Whether the job, which would borrow, could do without that if its queue's jobs made way. */
static bool could_stay_within_nominal(const struct search *search)
{
    if (search->rules->reclaim == PREEMPT_NEVER || !account_parent(queue_account(search->queue)) ||
        !charge_list_borrows(search->charges) ||
        configuration_is_fair(search->grounds.configuration))
        return false;
    ARRAY_EACH (charge, *search->charges)
        if (charge->amount > quota_figures(charge->quota)->nominal)
            return false;
    return true;
}

/* A job that ends up within its queue's quota has more candidates in the cohort, but may have to
 * evict more of its own queue's. That is of use if the queue has quota to take back, or may preempt
 * while it borrows. */
static bool is_worth_staying_within(const struct candidates *within)
{
    if (within->search->rules->borrow_threshold == INT64_MIN)
        ARRAY_EACH (charge, within->contested)
            if (quota_figures(charge->quota)->usage >= quota_figures(charge->quota)->nominal)
                return false;
    return candidates_exist(within, TIER_BORROWER);
}

static bool could_lower_own_usage(const struct candidates *candidates)
{
    return (candidates->donors.count && candidates->donors.items[0].tier == TIER_OWN) ||
           resizes_any_grown(candidates->search->grounds.admitted);
}

bool preemption_is_paused(struct search *search, bool borrows)
{
    int64_t end = setbacks_end_of_pause(&search->subject.setbacks, borrows);
    if (end <= search->now)
        return false;
    search->paused_until = end;
    search->retry_at = (int64_t)tally_min(search->retry_at, end);
    return true;
}

static bool find_victims(const struct candidates *borrowing, struct plan *plan)
{
    struct search *search = borrowing->search;
    SCOPED(candidates_release) struct candidates within = {0};
    if (could_stay_within_nominal(search) && could_lower_own_usage(borrowing))
        candidates_find(&within, search, true);
    if (!within.search || !is_worth_staying_within(&within))
        return choose_victims(borrowing, plan);
    if (search->rules->borrow_threshold == INT64_MIN && !candidates_exist(&within, TIER_OUTSIDER))
        return choose_victims(&within, plan) || choose_victims(borrowing, plan);
    return choose_victims(borrowing, plan) || choose_victims(&within, plan);
}

/* Most searches fail, and most of those can tell before they look at any node. */
static bool is_hopeless(const struct candidates *candidates)
{
    struct search *search = candidates->search;
    bool may_lower = could_lower_own_usage(candidates);
    if (candidates->donors.count == 0 && !may_lower)
        return true;
    return preemption_is_paused(search, !may_lower && charge_list_borrows(search->charges));
}

/* Nobody is evicted to get round a promise, so those are lifted first. */
static bool plan_evictions(struct search *search, struct plan *plan)
{
    SCOPED(candidates_release) struct candidates candidates;
    yielding_use_promised(search, -1);
    candidates_find(&candidates, search, false);
    bool hopeless = is_hopeless(&candidates);
    yielding_use_promised(search, 1);
    if (hopeless)
        return false;
    size_t mark = search->lifted.count;
    search_lift_promises(search);
    bool known_short = search->lifted.count == mark;
    bool found =
        (known_short || !fits_without_victims(search, plan)) && find_victims(&candidates, plan);
    search_restore_to(search, mark);
    return found;
}

static bool could_evict(struct search *search)
{
    SCOPED(candidates_release) struct candidates candidates;
    candidates_find(&candidates, search, could_stay_within_nominal(search));
    return candidates_exist(&candidates, TIER_OWN);
}

bool preemption_plan(struct search *search, struct plan *plan)
{
    struct admitted *admitted = search->grounds.admitted;
    if (!charge_list_is_possible(search->charges))
        return false;
    search_list_targets(search);
    bool stops_suffice = admitted_lift_ending(admitted) > 0 && fits_without_victims(search, plan);
    bool found = !stops_suffice && plan_evictions(search, plan);
    admitted_restore_ending(admitted);
    /* A job that could evict nobody just waits its turn, and holds nothing. */
    plan->waits = found || (stops_suffice && could_evict(search));
    return plan->waits;
}

enum upheaval preemption_least_upheaval(const struct search *search)
{
    struct admitted *admitted = search->grounds.admitted;
    bool any_ending = admitted_lift_ending(admitted) > 0;
    admitted_restore_ending(admitted);
    if (any_ending || resizes_any_shrinkable(admitted))
        return UPHEAVAL_WAITS;
    return search->rules->reclaim != PREEMPT_NEVER && account_parent(queue_account(search->queue))
               ? UPHEAVAL_EVICTS_OTHERS
               : UPHEAVAL_EVICTS_OWN;
}

static bool reclaim_for_flavors(struct search *search, struct plan *plan, bool *stops_suffice)
{
    struct admitted *admitted = search->grounds.admitted;
    SCOPED(candidates_release) struct candidates nobody;
    candidates_find_none(&nobody, search);
    *stops_suffice = admitted_lift_ending(admitted) > 0 && fits_without_victims(search, plan);
    bool found = !*stops_suffice && choose_victims(&nobody, plan);
    admitted_restore_ending(admitted);
    return found;
}

bool preemption_plan_reclaim(struct search *search, struct plan *plan)
{
    bool stops_suffice = false;
    if (!resizes_any_grown(search->grounds.admitted))
        return false;
    search_list_targets(search);
    for (size_t i = 0; !stops_suffice && i < flavors_count_assignments(search->flavors); i++) {
        SCOPED(plan_release) struct plan trial = {.assignment = i};
        flavors_select(search->flavors, i, 0);
        if (!charge_list_is_possible(search->charges) ||
            !reclaim_for_flavors(search, &trial, &stops_suffice))
            continue;
        trial.waits = trial.reclaims = true;
        plan_move(plan, &trial);
        return true;
    }
    return false;
}

char *preemption_cut_message(const struct search *search, const struct cut *cut)
{
    return cut->only_grown ? text_copy("a waiting job can use what it had grown by")
                           : preemption_message(search, cut->attempt);
}

/* For the caller to free. */
static char *title_of(const struct account *account)
{
    return text_format("%s %s", account_owner(account) ? "ClusterQueue" : "cohort",
                       account_name(account));
}

static char *tell_of_reclaim(const struct plan *plan, const struct account *owner)
{
    SCOPED_FREE char *title = title_of(owner);
    return text_format(plan->only_lacks_room ? "%s needed the nodes to use its own quota"
                                             : "%s took back the quota that it had lent",
                       title);
}

static char *tell_of_cohort(const struct search *search, const struct admitted_entry *victim)
{
    const struct plan *plan = &search->plan;
    struct account *own = queue_account(search->queue);
    const struct account *other = queue_account(victim->queue);
    if (plan->owner && !account_contains(plan->owner, other))
        return tell_of_reclaim(plan, plan->owner);
    if (configuration_is_fair(search->grounds.configuration)) {
        const struct account *branch = account_branch(own, other);
        SCOPED_FREE char *title = title_of(branch);
        return text_format("%s has a lower share of cohort %s, under fair sharing", title,
                           account_name(account_parent(branch)));
    }
    if (victim->priority <= candidates_borrowing_ceiling(search))
        return text_format("ClusterQueue %s has a job of higher priority (%d), and may preempt "
                           "to borrow",
                           account_name(own), search->priority);
    return tell_of_reclaim(plan, own);
}

char *preemption_message(const struct search *search, const struct scheduler_attempt *victim)
{
    const struct admitted_entry *entry = admitted_entry(victim);
    if (entry->queue == search->queue)
        return text_format("preempted by %s job of priority %d in ClusterQueue %s",
                           entry->priority == search->priority ? "an older" : "a", search->priority,
                           queue_name(search->queue));
    SCOPED_FREE char *cause = tell_of_cohort(search, entry);
    return text_format("preempted while on borrowed quota: %s", cause);
}
