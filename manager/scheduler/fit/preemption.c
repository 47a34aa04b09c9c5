#include "manager/scheduler/fit/preemption.h"

#include "common/base/text.h"
#include "manager/scheduler/fit/victims.h"

enum {
    CLUSTER_CHOICES = 4 /* how many workable clusters are compared */
};

static int64_t dearest_victim(const struct plan *plan)
{
    int64_t highest = INT64_MIN;
    ARRAY_EACH (victim, plan->victims)
        highest = (int64_t)tally_max(highest, admitted_entry(*victim)->priority);
    return highest;
}

static int64_t count_cut_pods(const struct plan *plan, bool with_grown)
{
    int64_t pods = 0;
    ARRAY_EACH (cut, plan->cuts)
        pods += with_grown || !cut->only_grown ? cut->total : 0;
    return pods;
}

static bool is_cheaper(const struct plan *plan, const struct plan *other)
{
    if (dearest_victim(plan) != dearest_victim(other))
        return dearest_victim(plan) < dearest_victim(other);
    if (plan->victims.count != other->victims.count)
        return plan->victims.count < other->victims.count;
    if (count_cut_pods(plan, false) != count_cut_pods(other, false))
        return count_cut_pods(plan, false) < count_cut_pods(other, false);
    return count_cut_pods(plan, true) < count_cut_pods(other, true);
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
        if (found++ == 0 || is_cheaper(&trial, best))
            plan_move(best, &trial);
        if (found == CLUSTER_CHOICES)
            break;
    }
    return found > 0;
}

static bool choose_cluster(struct search *search, struct plan *best, bool within_nominal)
{
    SCOPED(candidates_release) struct candidates candidates;
    candidates_find(&candidates, search, within_nominal);
    return compare_clusters(&candidates, best);
}

static bool fits_without_victims(struct search *search, struct plan *plan)
{
    if (!charge_list_fits(search->charges))
        return false;
    plan->borrows = charge_list_borrows(search->charges);
    struct packing_request request = search_request(search, 0, ROOM_NOW);
    ARRAY_EACH (target, search->targets) {
        plan->cluster = target->cluster;
        if (packing_find(&plan->packing, plan->cluster, &request, search->grounds.work))
            return true;
        search->lacked_room = true;
    }
    return false;
}

/* A queue that has not used up its nominal quota may take it back by also evicting its own jobs. */
static bool could_stay_within_nominal(const struct search *search)
{
    if (search->rules->reclaim == PREEMPT_NEVER || !account_parent(queue_account(search->queue)) ||
        !charge_list_borrows(search->charges) ||
        configuration_is_fair(search->grounds.configuration))
        return false;
    ARRAY_EACH (charge, *search->charges) {
        const struct quota_figures *figures = quota_figures(charge->quota);
        if (charge->amount > figures->nominal || figures->usage >= figures->nominal)
            return false;
    }
    return true;
}

static bool find_victims(struct search *search, struct plan *plan)
{
    bool both_ways = could_stay_within_nominal(search);
    bool nominal_first = both_ways && search->rules->borrow_threshold == INT64_MIN;
    return choose_cluster(search, plan, nominal_first) ||
           (both_ways && choose_cluster(search, plan, !nominal_first));
}

/* Nobody is evicted to get round a reservation, so those are lifted first. */
static bool plan_evictions(struct search *search, struct plan *plan)
{
    size_t mark = search->lifted.count;
    search_lift_reservations(search);
    bool known_short = search->lifted.count == mark;
    bool found = (known_short || !fits_without_victims(search, plan)) && find_victims(search, plan);
    search_restore_to(search, mark);
    return found;
}

static bool could_evict(struct search *search)
{
    SCOPED(candidates_release) struct candidates candidates;
    candidates_find(&candidates, search, could_stay_within_nominal(search));
    return candidates_exist(&candidates);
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

static bool reclaim_for_flavors(struct search *search, struct plan *plan, bool *stops_suffice)
{
    struct admitted *admitted = search->grounds.admitted;
    SCOPED(candidates_release) struct candidates nobody;
    candidates_find_none(&nobody, search);
    *stops_suffice = admitted_lift_ending(admitted) > 0 && fits_without_victims(search, plan);
    bool found =
        !*stops_suffice && victims_growth_may_help(&nobody) && compare_clusters(&nobody, plan);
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

char *preemption_message(const struct search *search, const struct scheduler_attempt *victim)
{
    const struct admitted_entry *entry = admitted_entry(victim);
    bool is_fair = configuration_is_fair(search->grounds.configuration);
    if (entry->queue == search->queue)
        return text_format("preempted by %s job of priority %d in ClusterQueue %s",
                           entry->priority == search->priority ? "an older" : "a", search->priority,
                           queue_name(search->queue));
    const char *purpose = !search->plan.borrows ? "took back the quota that it had lent"
                          : is_fair             ? "has a lower share of the cohort"
                                                : "has a job of higher priority";
    return text_format("preempted while on borrowed quota: ClusterQueue %s %s",
                       queue_name(search->queue), purpose);
}
