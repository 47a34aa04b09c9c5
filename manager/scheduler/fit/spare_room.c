#include "manager/scheduler/fit/spare_room.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/separation.h"
#include "manager/scheduler/charges/resizes.h"

enum {
    ROOM_WORK = 500
};

/* The pods that one set could add, as a gang of their own. */
struct addition {
    size_t pod_set;
    struct pod_set_demand source; /* it owns only its selector and tolerations */
    struct demand demand;
    struct gang gang;
    struct suitability *suitability;
    charge_list each; /* for one pod */
};

struct spare_room {
    struct search_grounds grounds;
    struct capacity *cluster;
    struct preferences preferences;
    struct wariness wariness;
    struct clearance clearance;
    spot_list beside; /* see struct packing_request */
    ARRAY(struct addition *) additions;
    ARRAY(struct quota_charge) ceded;
};

/* Its new pods are made from the templates that it was placed with. */
static void read_source(struct addition *addition, const struct pod_set_demand *demand,
                        const struct pod_set_placement *placed, int64_t wanted)
{
    struct pod_set_demand *source = &addition->source;
    *source = *demand;
    source->count = wanted;
    source->minimum_count = source->shrink_limit = 0;
    source->requests = placed->requests;
    source->separation = placed->separation;
    source->topology = (struct topology_request){0};
    source->node_selector = json_object();
    json_object_update(source->node_selector, demand->node_selector);
    json_object_update(source->node_selector, placed->node_selector);
    source->tolerations = json_array();
    json_array_extend(source->tolerations, demand->tolerations);
    json_array_extend(source->tolerations, placed->tolerations);
    addition->demand = (struct demand){source, 1, .elastic = true};
    gang_read(&addition->gang, &addition->demand);
    addition->gang.pod_sets->outranks = INT32_MIN;
    addition->gang.pod_sets->bit = separation_bit(addition->pod_set);
}

static const char *flavor_of(const struct pod_set_placement *placed, const char *resource)
{
    for (size_t i = 0; i < placed->flavor_count; i++)
        if (text_equal(placed->flavors[i].resource, resource))
            return placed->flavors[i].flavor;
    return NULL;
}

static bool is_pinned(const struct pod_set_placement *placed,
                      const struct topology_request *topology)
{
    return !topology->required || tree_get(placed->node_selector, topology->level);
}

/* A set that was placed without pods may have been given no flavors and no place in a topology. */
static bool can_take_pods(const struct demand *demand, const struct pod_set_demand *set,
                          const struct pod_set_placement *placed)
{
    for (size_t i = 0; i < placed->requests.count; i++)
        if (gang_counts_request(&placed->requests.items[i]) &&
            !flavor_of(placed, placed->requests.items[i].resource))
            return false;
    return is_pinned(placed, &demand->topology) && is_pinned(placed, &set->topology);
}

static void addition_destroy(struct addition *addition)
{
    suitability_destroy(addition->suitability);
    gang_release(&addition->gang);
    json_decref(addition->source.node_selector);
    json_decref(addition->source.tolerations);
    free(addition->each.items);
    free(addition);
}

static struct packing_request request_for(const struct spare_room *spare,
                                          const struct addition *addition, int64_t pods)
{
    /* An autoscaler makes its pods only when it needs them, so nodes may be added for those. */
    return (struct packing_request){&addition->gang,
                                    &addition->suitability,
                                    pods,
                                    ROOM_NOW,
                                    .grow = addition->source.scales_itself,
                                    .diagnose = true,
                                    .beside = &spare->beside};
}

/* Up to `most`. */
static int64_t pods_that_fit(const struct spare_room *spare, const struct addition *addition,
                             int64_t most)
{
    ARRAY_EACH (charge, addition->each)
        most = (int64_t)tally_min(most, quota_available(charge->quota) / charge->amount);
    SCOPED(packing_release) struct packing packing = {0};
    struct packing_request request = request_for(spare, addition, most);
    return packing_find(&packing, spare->cluster, &request, spare->grounds.work)
               ? most
               : packing.short_found;
}

static void consider_pod_set(struct spare_room *spare, struct scheduler_attempt *attempt,
                             size_t pod_set)
{
    const struct pod_set_placement *placed = &resizes_placement(attempt)->pod_sets[pod_set];
    const struct pod_set_demand *demand = resizes_demand(attempt, pod_set);
    int64_t wanted = resizes_wanted_pods(attempt, pod_set);
    if (wanted == 0 || !can_take_pods(&resizes_terms(attempt)->shape.demand, demand, placed))
        return;
    struct addition *addition = memory_allocate(sizeof(*addition));
    addition->pod_set = pod_set;
    read_source(addition, demand, placed, wanted);
    const struct pod_set *set = addition->gang.pod_sets;
    addition->suitability = suitability_create(set, &spare->wariness, spare->grounds.work);
    struct account *account = queue_account(admitted_entry(attempt)->queue);
    for (size_t i = 0; i < set->request_count; i++) {
        const char *flavor = flavor_of(placed, set->requests[i].resource);
        if (flavor)
            charge_list_add(&addition->each,
                            account_quota(account, flavor, set->requests[i].resource),
                            set->requests[i].amount);
    }
    if (pods_that_fit(spare, addition, 1) > 0)
        ARRAY_ADD(spare->additions, addition);
    else
        addition_destroy(addition);
}

/* It grows only where a new job of its shape could start. */
static bool is_open(const struct search_grounds *grounds, struct scheduler_attempt *attempt)
{
    const struct capacity *cluster = admitted_booking(attempt)->cluster;
    const struct capacity_facts *facts = capacity_facts(cluster);
    SCOPED(routing_release)
    struct routing routing = routing_find(grounds->configuration, &resizes_terms(attempt)->shape);
    if (!facts->online || facts->cordoned || routing.problem ||
        routing.queue != admitted_entry(attempt)->queue)
        return false;
    ARRAY_EACH (member, queue_rules(routing.queue)->set->members)
        if (*member == cluster)
            return true;
    return false;
}

struct spare_room *spare_room_begin(const struct search_grounds *grounds,
                                    struct scheduler_attempt *attempt, int64_t now)
{
    *grounds->work += ROOM_WORK;
    if (!is_open(grounds, attempt))
        return NULL;
    const struct placement *placement = resizes_placement(attempt);
    struct spare_room *spare = memory_allocate(sizeof(*spare));
    spare->grounds = *grounds;
    spare->cluster = admitted_booking(attempt)->cluster;
    spare->beside = resizes_separated_spots(attempt);
    spare->wariness =
        (struct wariness){&spare->preferences, now, .closures = &spare->clearance.closures};
    const struct admitted_entry *entry = admitted_entry(attempt);
    struct intended_run rest = {entry->queue, .starts_at = now};
    if (entry->expected_end != CLOCK_NEVER)
        rest.run_time = (struct run_time){entry->expected_end - now, entry->basis};
    clearance_update(&spare->clearance, grounds->reservations, &rest, grounds->work);
    TREE_EACH_ITEM (node, placement->steering.barred)
        ARRAY_ADD(spare->preferences.nodes,
                  (struct node_avoidance){text_copy(placement->cluster),
                                          text_copy(tree_as_string(node)), CLOCK_NEVER});
    for (size_t i = 0; i < placement->pod_set_count; i++)
        consider_pod_set(spare, attempt, i);
    if (spare->additions.count)
        return spare;
    spare_room_end(spare);
    return NULL;
}

void spare_room_end(struct spare_room *spare)
{
    if (!spare)
        return;
    ARRAY_EACH (addition, spare->additions)
        addition_destroy(*addition);
    clearance_release(&spare->clearance);
    preferences_release(&spare->preferences);
    free(spare->beside.items);
    free(spare->additions.items);
    free(spare->ceded.items);
    free(spare);
}

static void cede_nodes(const struct spare_room *spare, struct search *rival)
{
    struct suitability *const *suitabilities = flavors_suitabilities(rival->flavors);
    ARRAY_EACH (addition, spare->additions)
        for (size_t i = 0; i < rival->gang.count; i++)
            if (gang_pods(&rival->gang, i, 0) > 0)
                suitability_cede((*addition)->suitability, spare->cluster, suitabilities[i]);
}

static bool may_come_to(const struct search *rival, const struct capacity *cluster)
{
    ARRAY_EACH (member, rival->rules->set->members)
        if (*member == cluster)
            return search_obstacle(rival, cluster) >= OBSTACLE_BACKOFF;
    return false;
}

/* A job that lacks quota has no use for room, and most queues always have such a job. */
void spare_room_cede(struct spare_room *spare, const struct search_subject *rival)
{
    SCOPED(search_end) struct search search;
    search_begin(&search, &spare->grounds, rival, spare->wariness.now);
    bool may_come = may_come_to(&search, spare->cluster);
    charge_list wanted = {0};
    for (size_t i = 0; i < flavors_count_assignments(search.flavors); i++) {
        flavors_select(search.flavors, i, 0);
        *spare->grounds.work += 20;
        if (!charge_list_is_possible(search.charges))
            continue;
        charge_list_raise(&wanted, search.charges);
        if (may_come && charge_list_fits(search.charges))
            cede_nodes(spare, &search);
    }
    ARRAY_EACH (charge, wanted)
        ARRAY_ADD(spare->ceded, *charge);
    free(wanted.items);
}

static void fill_addition(struct spare_room *spare, const struct addition *addition,
                          struct booking *taken, spot_list *spots)
{
    int64_t pods = pods_that_fit(spare, addition, addition->source.count);
    SCOPED(packing_release) struct packing packing = {0};
    struct packing_request request = request_for(spare, addition, pods);
    request.best_fit = true;
    if (!packing_find(&packing, spare->cluster, &request, spare->grounds.work))
        return;
    holding_list room =
        packing_holdings(&packing.spots, spare->cluster, &addition->gang, addition->source.stages);
    booking_lift(taken);
    ARRAY_EACH (charge, addition->each)
        charge_list_add(&taken->charges, charge->quota, charge->amount * pods);
    holdings_merge(&taken->holdings, spare->cluster, &room, 1);
    booking_apply(taken);
    holdings_release(&room, spare->cluster);
    ARRAY_EACH (spot, packing.spots) {
        spot->pod_set = (uint32_t)addition->pod_set;
        ARRAY_ADD(*spots, *spot);
        ARRAY_ADD(spare->beside, *spot);
    }
}

spot_list spare_room_fill(struct spare_room *spare)
{
    SCOPED(booking_release) struct booking taken = {.cluster = spare->cluster};
    spot_list spots = {0};
    ARRAY_EACH (charge, spare->ceded) {
        tally amount = tally_min(charge->amount, quota_available(charge->quota));
        booking_lift(&taken);
        charge_list_add(&taken.charges, charge->quota, amount);
        booking_apply(&taken);
    }
    ARRAY_EACH (addition, spare->additions)
        fill_addition(spare, *addition, &taken, &spots);
    return spots;
}
