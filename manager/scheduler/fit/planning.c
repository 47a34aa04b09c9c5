#include "manager/scheduler/fit/planning.h"

#include "common/base/text.h"
#include "manager/scheduler/fit/bans.h"
#include "manager/scheduler/fit/grades.h"
#include "manager/scheduler/fit/preemption.h"
#include "manager/scheduler/fit/reserved.h"
#include "manager/scheduler/fit/yielding.h"

static bool pack_on(struct search *search, struct plan *plan, struct capacity *cluster,
                    const struct packing_request *request)
{
    plan->cluster = cluster;
    return packing_find(&plan->packing, cluster, request, search->grounds.work);
}

/* Room that exists comes before room that must be grown, unless the set is Ordered. */
static bool pack_on_best(struct search *search, struct plan *plan, struct packing_request request)
{
    bool ordered = search->rules->set->strategy == STRATEGY_ORDERED;
    request.grow = ordered;
    ARRAY_EACH (target, search->targets)
        if (pack_on(search, plan, target->cluster, &request))
            return true;
    request.grow = true;
    ARRAY_EACH (target, search->targets)
        if (!ordered && capacity_facts(target->cluster)->nodes[NODE_GROWABLE] &&
            pack_on(search, plan, target->cluster, &request))
            return true;
    return false;
}

/* Flavors and sizes */

static bool fit_assignment(struct search *search, struct plan *plan, size_t assignment,
                           int64_t size)
{
    flavors_select(search->flavors, assignment, size);
    *search->grounds.work += 20;
    plan->assignment = assignment;
    plan->size = size;
    if (!charge_list_fits(search->charges))
        return false;
    plan_note_borrowing(plan, search->charges);
    search_list_targets(search);
    struct packing_request request = search_request(search, size, ROOM_NOW);
    request.prefer = search->gang.prefers_topology;
    if (pack_on_best(search, plan, request))
        return true;
    if (request.prefer) {
        request.prefer = false;
        if (pack_on_best(search, plan, request))
            return true;
    }
    search->lacked_room = true;
    return false;
}

/* Among the assignments from `first` up to `limit`. Leaves the plan alone if there is none. */
static bool fit_size(struct search *search, int64_t size, size_t first, size_t limit)
{
    SCOPED(plan_release) struct plan trial = {0};
    struct grade best = GRADE_WORST;
    bool found = false;
    for (size_t assignment = first; assignment < limit && !grade_is_ideal(best); assignment++) {
        if (!fit_assignment(search, &trial, assignment, size))
            continue;
        struct grade grade = grade_plan(search, &trial);
        if (grade_compare(grade, best) >= 0)
            continue;
        found = true;
        best = grade;
        plan_move(&search->plan, &trial);
    }
    return found;
}

static bool fit_largest(struct search *search, size_t first, size_t limit)
{
    int64_t fits = 0;
    int64_t fails = search->gang.full_size;
    if (fit_size(search, fails, first, limit))
        return true;
    if (fails == 0 || !fit_size(search, 0, first, limit))
        return false;
    while (fails - fits > 1) {
        int64_t middle = fits + (fails - fits) / 2;
        if (fit_size(search, middle, first, limit))
            fits = middle;
        else
            fails = middle;
    }
    return true;
}

/* A job's home comes before any flavor or size that only another cluster could give it. */
static bool fit_at_home(struct search *search)
{
    if (!search->subject.preferences->home)
        return false;
    search_list_targets(search);
    size_t count = search->targets.count;
    if (count == 0 || !text_equal(capacity_name(search->targets.items[0].cluster),
                                  search->subject.preferences->home))
        return false;
    search->targets.count = 1;
    bool found = fit_largest(search, 0, flavors_count_assignments(search->flavors));
    search->targets.count = count;
    return found;
}

/* Of the plan that fits. This selects its flavors. */
static struct grade grade_fit(struct search *search)
{
    flavors_select(search->flavors, search->plan.assignment, search->plan.size);
    return grade_plan(search, &search->plan);
}

/* Whether a grade beats that of a rival assignment. Of equals, the earlier wins. */
static bool prevails(struct grade grade, size_t assignment, struct grade bar, size_t rival)
{
    int order = grade_compare(grade, bar);
    return order ? order < 0 : assignment < rival;
}

/* Finds the best way to preempt, of those that beat the plan that fits, if there is one. */
static bool preempt_best(struct search *search, bool fits, struct plan *best, struct grade *bar)
{
    enum upheaval least = preemption_least_upheaval(search);
    size_t rival = fits ? search->plan.assignment : 0;
    bool found = false;
    *bar = fits ? grade_fit(search) : GRADE_WORST;
    for (size_t i = 0; i < flavors_count_assignments(search->flavors); i++) {
        SCOPED(plan_release) struct plan trial = {.assignment = i};
        flavors_select(search->flavors, i, 0);
        if (!prevails(grade_at_best(search, least), i, *bar, rival) ||
            (fits && fit_assignment(search, &trial, i, 0)) || !preemption_plan(search, &trial))
            continue;
        struct grade grade = grade_plan(search, &trial);
        if (!prevails(grade, i, *bar, rival) || preemption_is_paused(search, trial.borrows))
            continue;
        found = true;
        *bar = grade;
        rival = i;
        plan_move(best, &trial);
    }
    return found;
}

/* Weighs preemption against the plan that fits, if there is one, by the queue's fungibility. */
static bool consider_preemption(struct search *search, bool fits)
{
    const struct queue_rules *rules = search->rules;
    SCOPED(plan_release) struct plan preempting = {0};
    struct grade grade;
    if (fits && !rules->stop_at_preemption && !rules->prefer_preemption)
        return true;
    if (bans_job_never_preempts(search) || !preempt_best(search, fits, &preempting, &grade))
        return fits;
    /* An elastic job would rather start small in an earlier flavor that is as good. */
    if (fits && fit_largest(search, 0, preempting.assignment) &&
        grade_compare(grade_fit(search), grade) <= 0)
        return true;
    plan_move(&search->plan, &preempting);
    return true;
}

/* Nobody makes way for a job that a Reservation would keep out by the time that they have. */
static bool consider_making_way(struct search *search, bool fits)
{
    reserved_allow_for_stops(search);
    bool found = fits;
    if (!fits && preemption_plan_reclaim(search, &search->plan))
        found = true;
    else if (queue_rules_may_preempt(search->rules))
        found = consider_preemption(search, fits);
    reserved_follow_start(search, search->now);
    return found;
}

static bool find_any(struct search *search, bool may_preempt)
{
    const struct claim *claim = search->subject.claim;
    size_t count = flavors_count_assignments(search->flavors);
    bool found;
    if (claim_is_preempting(claim)) {
        /* It takes no more victims, and keeps to the flavors for which it took the first. */
        size_t assignment = claim_terms(claim)->assignment;
        found = assignment < count && fit_largest(search, assignment, assignment + 1);
    } else if (fit_at_home(search)) {
        found = true;
    } else {
        found = fit_largest(search, 0, count);
        if (may_preempt)
            found = consider_making_way(search, found);
    }
    if (found)
        flavors_select(search->flavors, search->plan.assignment, search->plan.size);
    return found;
}

bool plan_find(struct search *search, bool may_preempt)
{
    while (find_any(search, may_preempt))
        if (!plan_can_be_outbid(search) || !yielding_restore_holds(search))
            return !yielding_plan_demotes_promise(search);
    return false;
}

bool plan_can_be_outbid(const struct search *search)
{
    if (search->plan.borrows || !configuration_is_fair(search->grounds.configuration))
        return search->plan.borrows;
    for (const struct account *account = queue_account(search->queue); account_parent(account);
         account = account_parent(account))
        if (charge_list_is_borrowed_by(search->charges, account))
            return true;
    return false;
}

bool plan_could_ever_fit(struct search *search)
{
    SCOPED(plan_release) struct plan plan = {0};
    search_list_targets(search);
    for (size_t i = 0; i < flavors_count_assignments(search->flavors); i++) {
        flavors_select(search->flavors, i, 0);
        if (!charge_list_is_possible(search->charges))
            continue;
        struct packing_request request = search_request(search, 0, ROOM_EMPTY);
        ARRAY_EACH (target, search->targets)
            if (pack_on(search, &plan, target->cluster, &request))
                return true;
    }
    return false;
}
