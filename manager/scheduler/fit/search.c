#include "manager/scheduler/fit/search.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "manager/scheduler/fit/needs.h"
#include "manager/scheduler/fit/reserved.h"
#include "manager/scheduler/fit/yielding.h"

/* What a WorkerCluster's maxGracePeriod is by default. It also covers an elastic job's shrink. */
#define USUAL_STOP (15 * CLOCK_MINUTE)

enum {
    SEARCH_WORK = 500 /* the fixed cost of a search */
};

void search_lift(struct search *search, struct booking *booking)
{
    if (booking->applied) {
        booking_lift(booking);
        ARRAY_ADD(search->lifted, booking);
        *search->grounds.work += 20 + 2 * (int64_t)booking->holdings.count;
    }
}

void search_restore_to(struct search *search, size_t count)
{
    while (search->lifted.count > count)
        booking_apply(search->lifted.items[--search->lifted.count]);
}

void search_lift_promises(struct search *search)
{
    for (struct claim *claim = claims_first(search->grounds.claims, false); claim;
         claim = claim_next(claim))
        search_lift(search, claim_booking(claim));
}

/* Doubted nodes */

static bool has_doubts(const struct search *search)
{
    ARRAY_EACH (member, search->rules->set->members)
        if (standings_may_doubt(*member, &search->wariness))
            return true;
    return false;
}

/* A cluster that could hold the job on empty nodes, once whatever is away for now is back. Failing
 * that, one whose nodes are not known; or NULL. */
static const struct capacity *find_refuge(struct search *search)
{
    SCOPED(packing_release) struct packing packing = {0};
    const struct capacity *unknown = NULL;
    for (size_t i = 0; i < flavors_count_assignments(search->flavors); i++) {
        flavors_select(search->flavors, i, 0);
        if (!charge_list_is_possible(search->charges))
            continue;
        struct packing_request request = search_request(search, 0, ROOM_EMPTY);
        request.horizon = HORIZON_RECOVERY;
        ARRAY_EACH (member, search->rules->set->members) {
            if (search_obstacle(search, *member) < OBSTACLE_OFFLINE)
                continue;
            if (!capacity_facts(*member)->nodes_known)
                unknown = *member;
            else if (packing_find(&packing, *member, &request, search->grounds.work))
                return *member;
        }
    }
    return unknown;
}

static void settle_wariness(struct search *search)
{
    const struct preferences *preferences = search->subject.preferences;
    search->wariness =
        (struct wariness){preferences, search->now, .closures = &search->clearance.closures};
    search->retry_at =
        (int64_t)tally_min(search->retry_at, preferences_next_node_end(preferences, search->now));
    if (!has_doubts(search))
        return;
    search->refuge = find_refuge(search);
    if (search->refuge)
        return;
    search->wariness.uses_doubted = true;
    flavors_forget_suitabilities(search->flavors);
}

/* Beginning and ending */

/* A pod that names no class is taken to have priority 0 on its worker. */
static int32_t preempting_priority(const struct search *search, const struct pod_set_demand *set)
{
    struct settings *settings = configuration_settings(search->grounds.configuration);
    struct priority_class class = settings_choose_class(
        NULL, set->pod_priority_class ? set->pod_priority_class
                                      : search->subject.shape->demand.priority_class);
    int32_t priority = 0;
    if (set->never_preempts || (class.name && !settings_priority(settings, class, &priority)))
        return INT32_MIN;
    const json_t *object = class.name ? settings_get(settings, class.kind, class.name) : NULL;
    return text_equal(tree_string(object, "preemptionPolicy"), "Never") ? INT32_MIN : priority;
}

/* An autoscaler's group that asks for no pods would otherwise get no flavors, and have no say in
 * the choice of cluster. It starts with the ceiling that it would grow to first, if that fits. */
static void raise_empty_ceilings(struct search *search)
{
    for (size_t i = 0; search->gang.elastic && i < search->gang.count; i++) {
        const struct pod_set *set = &search->gang.pod_sets[i];
        if (set->source->scales_itself && set->most == 0 && flavors_can_serve(search->rules, set))
            gang_raise(&search->gang, i, resizes_next_ceiling(set->source, 0));
    }
}

void search_begin(struct search *search, const struct search_grounds *grounds,
                  const struct search_subject *subject, int64_t now)
{
    const struct shape *shape = subject->shape;
    struct error reported_by_routing;
    *search = (struct search){.grounds = *grounds,
                              .subject = *subject,
                              .now = now,
                              .starts_at = now,
                              .queue = subject->routing->queue,
                              .rules = queue_rules(subject->routing->queue),
                              .priority = subject->routing->priority,
                              .retry_at = preferences_next_end(subject->preferences, now)};
    *grounds->work += SEARCH_WORK;
    gang_read(&search->gang, &shape->demand);
    raise_empty_ceilings(search);
    for (size_t i = 0; i < search->gang.count; i++)
        search->gang.pod_sets[i].outranks = preempting_priority(search, &shape->demand.pod_sets[i]);
    if (!text_is_empty(shape->cluster_selector))
        search->cluster_selector = selector_parse(shape->cluster_selector, &reported_by_routing);
    search->flavors =
        flavors_create(&search->gang, search->rules, &search->wariness, grounds->work);
    search->charges = flavors_charges(search->flavors);
    settle_wariness(search);
    yielding_lift_claims(search);
    reserved_follow_start(search, now);
}

void search_end(struct search *search)
{
    search_restore_to(search, 0);
    clearance_release(&search->clearance);
    plan_release(&search->plan);
    flavors_destroy(search->flavors);
    gang_release(&search->gang);
    json_decref(search->cluster_selector);
    free(search->targets.items);
    free(search->lifted.items);
}

/* Clusters */

static bool meets_needs(const struct capacity *cluster, const struct shape *shape)
{
    for (size_t i = 0; i < shape->needs.count; i++)
        if (!needs_is_met(cluster, shape->namespace, &shape->needs.items[i]))
            return false;
    return true;
}

enum obstacle search_obstacle(const struct search *search, const struct capacity *cluster)
{
    const struct shape *shape = search->subject.shape;
    const struct capacity_facts *facts = capacity_facts(cluster);
    const struct avoidance *avoidance =
        preferences_find(search->subject.preferences, facts->name, search->now);
    *search->grounds.work += 50 + 20 * (int64_t)shape->needs.count;
    if (search->cluster_selector && !selector_matches(search->cluster_selector, facts->labels))
        return OBSTACLE_SELECTOR;
    bool is_refused = avoidance && avoidance->until >= AVOIDANCE_LASTS;
    if (!facts->described)
        return is_refused ? OBSTACLE_REFUSED : OBSTACLE_OFFLINE;
    if (!capacity_runs_kind(cluster, shape->kind))
        return OBSTACLE_KIND;
    if (!capacity_allows_namespace(cluster, shape->namespace))
        return OBSTACLE_NAMESPACE;
    if (!meets_needs(cluster, shape))
        return OBSTACLE_NEEDS;
    if (search->subject.routing->needs_workers_class &&
        !tree_get(facts->description.objects, "PriorityClass", "", shape->demand.priority_class))
        return OBSTACLE_PRIORITY_CLASS;
    if (is_refused)
        return OBSTACLE_REFUSED;
    if (!facts->online)
        return OBSTACLE_OFFLINE;
    if (facts->cordoned)
        return OBSTACLE_CORDONED;
    return avoidance ? OBSTACLE_BACKOFF : OBSTACLE_NONE;
}

/* The used fraction of the scarcest resource that the job asks for. */
static double load_of(const struct capacity *cluster, const struct gang *gang)
{
    double load = 0;
    for (size_t i = 0; i < gang->count; i++) {
        const struct pod_set *set = &gang->pod_sets[i];
        for (size_t r = 0; r < set->request_count; r++) {
            const char *resource = set->requests[r].resource;
            tally all = capacity_total(cluster, resource, ROOM_EMPTY);
            if (all > 0)
                load = fmax(load,
                            1 - (double)capacity_total(cluster, resource, ROOM_NOW) / (double)all);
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
    const struct cluster_set *set = search->rules->set;
    if (search->targets_listed)
        return;
    search->targets_listed = true;
    ARRAY_EACH (member, set->members) {
        if (search_obstacle(search, *member) != OBSTACLE_NONE)
            continue;
        struct target target = {.cluster = *member, .position = search->targets.count};
        if (set->strategy != STRATEGY_ORDERED)
            target.load = load_of(*member, &search->gang);
        if (set->strategy == STRATEGY_PACK)
            target.load = -target.load;
        double plain_load = target.load;
        if (reserved_has_room(search, *member))
            target.load -= 2;
        if (text_equal(capacity_name(*member), search->subject.preferences->home))
            target.load = -INFINITY;
        target.is_preferred = target.load < plain_load;
        ARRAY_ADD(search->targets, target);
    }
    if (search->targets.count > 1)
        qsort(search->targets.items, search->targets.count, sizeof(struct target), compare_targets);
}

int64_t search_longest_stop(const struct search *search)
{
    int64_t longest = USUAL_STOP;
    ARRAY_EACH (member, search->rules->set->members) {
        int64_t grace = 0;
        clock_parse_duration(tree_string(capacity_facts(*member)->object, "spec", "maxGracePeriod"),
                             &grace);
        longest = (int64_t)tally_max(longest, grace);
    }
    *search->grounds.work += 10 * (int64_t)search->rules->set->members.count;
    return longest;
}

struct packing_request search_request(struct search *search, int64_t size, enum room_view view)
{
    return (struct packing_request){.gang = &search->gang,
                                    .suitabilities = flavors_suitabilities(search->flavors),
                                    .size = size,
                                    .view = view,
                                    .grow = true,
                                    .horizon =
                                        view == ROOM_EMPTY ? HORIZON_REOPENING : HORIZON_NOW};
}
