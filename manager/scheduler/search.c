#include "manager/scheduler/search.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "manager/scheduler/claims.h"
#include "manager/scheduler/needs.h"
#include "manager/scheduler/preemption.h"
#include "manager/scheduler/setbacks.h"

enum {
    SEARCH_WORK = 500 /* the fixed cost of a search, in nodes looked at */
};

void plan_release(struct plan *plan)
{
    packing_release(&plan->packing);
    free(plan->victims.items);
    *plan = (struct plan){0};
}

void plan_move(struct plan *to, struct plan *from)
{
    plan_release(to);
    *to = *from;
    *from = (struct plan){0};
}

void search_lift(struct search *search, struct booking *booking)
{
    if (booking->applied) {
        booking_lift(booking);
        ARRAY_ADD(search->lifted, booking);
        search->scheduler->work += 20 + 2 * (int64_t)booking->holdings.count;
    }
}

void search_restore_to(struct search *search, size_t count)
{
    while (search->lifted.count > count)
        booking_apply(search->lifted.items[--search->lifted.count]);
}

void search_restore(struct search *search)
{
    search_restore_to(search, 0);
}

void search_begin(struct search *search, struct scheduler *scheduler, const struct line *line,
                  int64_t job_id, int64_t now)
{
    *search = (struct search){.scheduler = scheduler,
                              .line = line,
                              .shape = line->shape,
                              .queue = line->shape->queue,
                              .job_id = job_id,
                              .now = now,
                              .retry_at = CLOCK_NEVER};
    scheduler->work += SEARCH_WORK;
    flavors_init(&search->flavors, line->shape);
    ARRAY_EACH (avoidance, line->avoidances)
        if (avoidance->until > now && avoidance->until < SCHEDULER_UNTIL_ASKED &&
            avoidance->until < search->retry_at)
            search->retry_at = avoidance->until;
    claims_lift_yielding(search);
}

void search_end(struct search *search)
{
    search_restore(search);
    plan_release(&search->plan);
    flavors_release(&search->flavors);
    free(search->targets.items);
    free(search->lifted.items);
}

/* Clusters */

enum obstacle search_obstacle(const struct search *search, const struct capacity *cluster)
{
    const struct scheduler_shape *shape = search->shape;
    const struct avoidance *avoidance = line_avoidance(search->line, cluster, search->now);
    if (shape->cluster_selector && !selector_matches(shape->cluster_selector, cluster->labels))
        return OBSTACLE_SELECTOR;
    if (!cluster->description)
        return OBSTACLE_OFFLINE;
    if (!tree_contains_string(tree_get(cluster->description, "kinds"),
                              tree_string(shape->source, "kind")))
        return OBSTACLE_KIND;
    if (!capacity_allows_namespace(cluster, shape->local->namespace))
        return OBSTACLE_NAMESPACE;
    if (!capacity_meets_needs(cluster, shape->source))
        return OBSTACLE_NEEDS;
    if (shape->workers_class &&
        !tree_get(cluster->description, "objects", "PriorityClass", "", shape->workers_class))
        return OBSTACLE_PRIORITY_CLASS;
    if (avoidance && avoidance->until >= SCHEDULER_UNTIL_ASKED)
        return OBSTACLE_REFUSED;
    if (!cluster->online)
        return OBSTACLE_OFFLINE;
    if (cluster->cordoned)
        return OBSTACLE_CORDONED;
    return avoidance ? OBSTACLE_BACKOFF : OBSTACLE_NONE;
}

/* The used fraction of the scarcest resource that the job asks for. */
static double load_of(const struct capacity *cluster, const struct gang *demand)
{
    double load = 0;
    for (size_t i = 0; i < demand->count; i++) {
        const struct pod_set *set = &demand->pod_sets[i];
        for (size_t r = 0; r < set->request_count; r++) {
            const struct column *column = capacity_find_column(cluster, set->requests[r].resource);
            if (column && column->total[ROOM_EMPTY] > 0)
                load = fmax(load, 1 - (double)column->total[ROOM_NOW] /
                                          (double)column->total[ROOM_EMPTY]);
        }
    }
    return load;
}

static int compare_targets(const void *left, const void *right)
{
    const struct target *first = left;
    const struct target *second = right;
    if (first->load != second->load)
        return first->load < second->load ? -1 : 1;
    return (first->position > second->position) - (first->position < second->position);
}

void search_list_targets(struct search *search)
{
    const struct cluster_set *set = search->queue->rules.set;
    if (search->targets_listed)
        return;
    search->targets_listed = true;
    search->scheduler->work += 50 * (int64_t)set->members.count;
    ARRAY_EACH (member, set->members) {
        if (search_obstacle(search, *member) != OBSTACLE_NONE)
            continue;
        struct target target = {.cluster = *member, .position = search->targets.count};
        if (set->strategy != STRATEGY_ORDERED)
            target.load = load_of(*member, &search->shape->demand);
        if (set->strategy == STRATEGY_PACK)
            target.load = -target.load;
        if (text_equal((*member)->name, search->line->home))
            target.load = -INFINITY;
        ARRAY_ADD(search->targets, target);
    }
    if (search->targets.count > 1)
        qsort(search->targets.items, search->targets.count, sizeof(struct target), compare_targets);
}

struct packing_request search_request(struct search *search, int64_t size, enum room_view view)
{
    return (struct packing_request){.demand = &search->shape->demand,
                                    .confinements = flavors_confinements(&search->flavors),
                                    .size = size,
                                    .view = view,
                                    .grow = true};
}

static bool pack_on(struct search *search, struct plan *plan, struct capacity *cluster,
                    const struct packing_request *request)
{
    plan->cluster = cluster;
    return packing_find(&plan->packing, cluster, request, &search->scheduler->work);
}

/* Room that exists comes before room that must be grown, unless the set is Ordered. */
static bool pack_on_best(struct search *search, struct plan *plan, struct packing_request request)
{
    bool ordered = search->queue->rules.set->strategy == STRATEGY_ORDERED;
    request.grow = ordered;
    ARRAY_EACH (target, search->targets)
        if (pack_on(search, plan, target->cluster, &request))
            return true;
    request.grow = true;
    ARRAY_EACH (target, search->targets)
        if (!ordered && target->cluster->state_counts[NODE_GROWABLE] &&
            pack_on(search, plan, target->cluster, &request))
            return true;
    return false;
}

/* Flavors and sizes */

static bool fit_assignment(struct search *search, struct plan *plan, size_t assignment,
                           int64_t size)
{
    flavors_select(&search->flavors, assignment, size);
    search->scheduler->work += 20;
    plan->assignment = assignment;
    plan->size = size;
    if (!charges_fit(&search->flavors.charges))
        return false;
    plan->borrows = charges_borrow(&search->flavors.charges);
    search_list_targets(search);
    struct packing_request request = search_request(search, size, ROOM_NOW);
    request.prefer = search->shape->demand.prefers_topology;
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
    bool found = false;
    for (size_t assignment = first; assignment < limit; assignment++) {
        if (!fit_assignment(search, &trial, assignment, size) || (found && trial.borrows))
            continue;
        found = true;
        plan_move(&search->plan, &trial);
        if (!search->plan.borrows || !search->queue->rules.search_past_borrowing)
            break;
    }
    return found;
}

static bool fit_largest(struct search *search, size_t first, size_t limit)
{
    int64_t fits = 0;
    int64_t fails = search->shape->demand.full_size;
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
    if (!search->line->home)
        return false;
    search_list_targets(search);
    size_t count = search->targets.count;
    if (count == 0 || !text_equal(search->targets.items[0].cluster->name, search->line->home))
        return false;
    search->targets.count = 1;
    bool found = fit_largest(search, 0, search->flavors.assignments);
    search->targets.count = count;
    return found;
}

static bool is_paused(struct search *search, const struct plan *plan)
{
    int64_t end = setbacks_end_of_pause(&search->line->setbacks, plan->borrows);
    if (end <= search->now)
        return false;
    search->paused_until = end;
    search->retry_at = (int64_t)tally_min(search->retry_at, end);
    return true;
}

/* The first of `limit` assignments that preemption could serve without borrowing, else the first
 * that it could serve at all. With `whenCanPreempt: MayStopSearch`, simply the first. */
static bool preempt_best(struct search *search, struct plan *best, size_t limit)
{
    bool found = false;
    for (size_t assignment = 0; assignment < limit; assignment++) {
        SCOPED(plan_release) struct plan trial = {.assignment = assignment};
        flavors_select(&search->flavors, assignment, 0);
        if (search->plan.cluster && fit_assignment(search, &trial, assignment, 0))
            continue;
        if (!preemption_plan(search, &trial) || (found && trial.borrows) ||
            is_paused(search, &trial))
            continue;
        found = true;
        plan_move(best, &trial);
        if (!best->borrows || search->queue->rules.stop_at_preemption)
            break;
    }
    return found;
}

/* Weighs preemption against the plan that fits, if there is one, by the queue's fungibility. */
static bool consider_preemption(struct search *search, bool fits)
{
    const struct queue_rules *rules = &search->queue->rules;
    SCOPED(plan_release) struct plan preempting = {0};
    if (!fits) {
        if (!preempt_best(search, &preempting, search->flavors.assignments))
            return false;
    } else if (rules->stop_at_preemption) {
        if (!preempt_best(search, &preempting, search->plan.assignment) ||
            fit_largest(search, 0, preempting.assignment + 1))
            return true;
    } else if (!rules->prefer_preemption || !search->plan.borrows ||
               !preempt_best(search, &preempting, search->flavors.assignments) ||
               preempting.borrows) {
        return true;
    }
    plan_move(&search->plan, &preempting);
    return true;
}

bool search_find(struct search *search, bool may_preempt)
{
    const struct claim *claim = search->line->claim;
    size_t count = search->flavors.assignments;
    bool found;
    if (claim && claim->preempting) {
        /* It takes no more victims, and keeps to the flavors for which it took the first. */
        found = claim->assignment < count &&
                fit_largest(search, claim->assignment, claim->assignment + 1);
    } else if (fit_at_home(search)) {
        found = true;
    } else {
        found = fit_largest(search, 0, count);
        if (may_preempt && queue_may_preempt(search->queue))
            found = consider_preemption(search, found);
    }
    if (found)
        flavors_select(&search->flavors, search->plan.assignment, search->plan.size);
    return found;
}

bool search_find_eventually(struct search *search, enum room_view view)
{
    struct plan *plan = &search->plan;
    plan_release(plan);
    search_list_targets(search);
    for (; plan->assignment < search->flavors.assignments; plan->assignment++) {
        flavors_select(&search->flavors, plan->assignment, 0);
        if (!charges_are_possible(&search->flavors.charges))
            continue;
        plan->borrows = charges_borrow(&search->flavors.charges);
        struct packing_request request = search_request(search, 0, view);
        plan->lacks_quota = !charges_fit(&search->flavors.charges);
        request.emptiest_first = view == ROOM_DRAINED && !plan->lacks_quota;
        ARRAY_EACH (target, search->targets)
            if (pack_on(search, plan, target->cluster, &request))
                return true;
    }
    return false;
}

/* The placement */

static void pin(json_t *placed, const struct plan *plan, const struct topology *topology,
                const struct node *node)
{
    if (topology->level && (topology->required || plan->packing.prefer))
        tree_set_string(placed, tree_string(node->labels, topology->level), "nodeSelector",
                        topology->level);
}

/* Not every cluster adds these itself. They go only where they have a use, since some kinds'
 * operators refuse a template that has tolerations. */
static void add_implied_tolerations(json_t *placed, const struct pod_set *set,
                                    const struct capacity *cluster)
{
    TREE_EACH_ITEM (toleration, set->implied_tolerations) {
        if (!tree_get(cluster->taint_keys, tree_string(toleration, "key")))
            continue;
        if (!tree_get(placed, "tolerations"))
            tree_set(placed, json_array(), "tolerations");
        json_array_append_new(tree_get(placed, "tolerations"), json_copy(toleration));
    }
}

static json_t *place_pod_set(const struct search *search, size_t index)
{
    const struct plan *plan = &search->plan;
    const struct gang *demand = &search->shape->demand;
    const struct pod_set *set = &demand->pod_sets[index];
    json_t *requests = tree_get(set->source, "requests");
    json_t *placed = json_pack("{s:s,s:I,s:I,s:o}", "name", set->name, "count",
                               (json_int_t)gang_charged_pods(demand, index, plan->size), "minCount",
                               (json_int_t)tree_integer(set->source, set->count, "minCount"),
                               "requests", requests ? json_copy(requests) : json_object());
    tree_set(placed, json_copy(tree_get(set->source, "startsLater")), "startsLater");
    flavors_describe(&search->flavors, index, placed);
    add_implied_tolerations(placed, set, plan->cluster);
    json_t *nodes = json_object();
    ARRAY_EACH (spot, plan->packing.spots) {
        const struct node *node = plan->cluster->slots.items[spot->slot];
        if (spot == plan->packing.spots.items)
            pin(placed, plan, &demand->topology, node);
        if (spot->pod_set != index)
            continue;
        if (json_object_size(nodes) == 0)
            pin(placed, plan, &set->topology, node);
        json_object_set_new(nodes, node->name, json_integer(spot->pods));
    }
    tree_set(placed, nodes, "nodes");
    return placed;
}

json_t *search_placement(const struct search *search)
{
    const struct scheduler_shape *shape = search->shape;
    const struct capacity *cluster = search->plan.cluster;
    json_t *pod_sets = json_array();
    for (size_t i = 0; i < shape->demand.count; i++)
        json_array_append_new(pod_sets, place_pod_set(search, i));
    return json_pack("{s:s,s:s,s:s,s:s,s:i,s:O*,s:O*,s:o,s:o*}", "cluster", cluster->name,
                     "clusterQueue", search->queue->account.name, "namespace",
                     shape->local->namespace, "queue", shape->local->name, "priority",
                     (int)shape->priority, "workloadPriorityClass",
                     tree_get(shape->source, "workloadPriorityClass"), "priorityClass",
                     tree_get(shape->source, "priorityClass"), "podSets", pod_sets, "overrides",
                     json_deep_copy(tree_get(cluster->object, "spec", "overrides")));
}
