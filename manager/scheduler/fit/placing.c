#include "manager/scheduler/fit/placing.h"

#include "common/base/text.h"
#include "manager/scheduler/nodes/taints.h"

static void pin(struct pod_set_placement *placed, const struct plan *plan,
                const struct topology_request *topology, uint32_t slot)
{
    if (!topology->level || !(topology->required || plan->packing.prefer))
        return;
    if (!placed->node_selector)
        placed->node_selector = json_object();
    tree_set_string(placed->node_selector,
                    capacity_node_label(plan->cluster, slot, topology->level), topology->level);
}

/* Not every cluster adds these itself. They go only where they have a use, since some kinds'
 * operators refuse a template that has tolerations. */
static void add_implied_tolerations(struct pod_set_placement *placed, const struct pod_set *set,
                                    const struct capacity *cluster)
{
    for (size_t i = 0; i < set->request_count; i++) {
        const char *resource = set->requests[i].resource;
        json_t *toleration =
            capacity_has_had_taint(cluster, resource) ? taints_implied_toleration(resource) : NULL;
        if (!toleration)
            continue;
        if (!placed->tolerations)
            placed->tolerations = json_array();
        json_array_append_new(placed->tolerations, toleration);
    }
}

static struct pod_set_placement place_pod_set(const struct search *search, size_t index)
{
    const struct plan *plan = &search->plan;
    const struct pod_set *set = &search->gang.pod_sets[index];
    struct pod_set_placement placed = {.name = text_copy(set->source->name),
                                       .count = gang_charged_pods(&search->gang, index, plan->size),
                                       .minimum_count = set->source->minimum_count,
                                       .requests = requests_copy(&set->source->requests),
                                       .starts_later = set->source->starts_later};
    flavors_describe(search->flavors, index, &placed);
    add_implied_tolerations(&placed, set, plan->cluster);
    ARRAY(struct node_share) shares = {0};
    ARRAY_EACH (spot, plan->packing.spots) {
        if (spot == plan->packing.spots.items)
            pin(&placed, plan, search->gang.topology, spot->slot);
        if (spot->pod_set != index)
            continue;
        if (shares.count == 0)
            pin(&placed, plan, &set->source->topology, spot->slot);
        ARRAY_ADD(shares,
                  (struct node_share){text_copy(capacity_node_name(plan->cluster, spot->slot)),
                                      spot->pods});
    }
    ARRAY_TRIM(shares);
    placed.nodes = shares.items;
    placed.node_count = shares.count;
    return placed;
}

struct placement plan_placement(const struct search *search)
{
    const struct shape *shape = search->subject.shape;
    const struct capacity_facts *cluster = capacity_facts(search->plan.cluster);
    struct placement placement = {
        .cluster = text_copy(cluster->name),
        .cluster_queue = text_copy(queue_name(search->queue)),
        .namespace = text_copy(shape->namespace),
        .queue = text_copy(shape->queue),
        .priority = search->priority,
        .workload_priority_class = text_copy(shape->workload_priority_class),
        .priority_class = text_copy(shape->demand.priority_class),
        .overrides = json_incref(tree_get(cluster->object, "spec", "overrides")),
        .pod_set_count = search->gang.count};
    if (placement.pod_set_count)
        placement.pod_sets =
            memory_allocate_array(placement.pod_set_count, sizeof(*placement.pod_sets));
    for (size_t i = 0; i < placement.pod_set_count; i++)
        placement.pod_sets[i] = place_pod_set(search, i);
    return placement;
}
