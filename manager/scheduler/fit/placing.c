#include "manager/scheduler/fit/placing.h"

#include "common/base/text.h"
#include "common/model/separation.h"
#include "manager/scheduler/nodes/taints.h"

#define HOSTNAME_LABEL "kubernetes.io/hostname"

/* Every pod carries both lists, so they must stay short. A gang on more nodes than this has few
 * others to go to. */
enum {
    PREFERRED_LIMIT = 256,
    BARRED_LIMIT = 128
};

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
                                       .starts_later = set->source->starts_later,
                                       .stages = set->source->stages,
                                       .resizable = set->source->growth_limit > 0};
    placed.grown = (int64_t)tally_max(0, placed.count - set->source->count);
    placed.separation = separation_copy(set->source->separation);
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

static json_t *list_hosts(const struct pod_set_placement *set, const struct capacity *cluster)
{
    json_t *hosts = json_array();
    for (size_t i = 0; set->node_count <= PREFERRED_LIMIT && i < set->node_count; i++) {
        uint32_t slot;
        const char *host = capacity_find_slot(cluster, set->nodes[i].node, &slot)
                               ? capacity_node_label(cluster, slot, HOSTNAME_LABEL)
                               : "";
        if (*host)
            json_array_append_new(hosts, tree_new_string(host));
    }
    return hosts;
}

void placing_steer(struct placement *placement, const struct capacity *cluster)
{
    json_auto_t *preferred = json_object();
    for (size_t i = 0; capacity_facts(cluster)->steers_pods && i < placement->pod_set_count; i++) {
        json_auto_t *hosts = list_hosts(&placement->pod_sets[i], cluster);
        if (json_array_size(hosts))
            json_object_set(preferred, placement->pod_sets[i].name, hosts);
    }
    json_decref(placement->steering.preferred);
    placement->steering.preferred = json_object_size(preferred) ? json_incref(preferred) : NULL;
}

static json_t *list_barred(const struct search *search)
{
    const struct plan *plan = &search->plan;
    json_auto_t *used = json_object();
    ARRAY_EACH (spot, plan->packing.spots)
        if (search->wariness.uses_doubted)
            json_object_set_new(used, capacity_node_name(plan->cluster, spot->slot), json_true());
    return standings_list_barred(plan->cluster, &search->wariness, used, BARRED_LIMIT,
                                 search->grounds.work);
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
        .pod_set_count = search->gang.count,
        .run_time = search->subject.stated_run_time};
    if (placement.run_time.basis != RUN_UNKNOWN)
        placement.expected_end = search->now + search->subject.run_time.length;
    if (placement.pod_set_count)
        placement.pod_sets =
            memory_allocate_array(placement.pod_set_count, sizeof(*placement.pod_sets));
    for (size_t i = 0; i < placement.pod_set_count; i++)
        placement.pod_sets[i] = place_pod_set(search, i);
    placing_steer(&placement, search->plan.cluster);
    placement.steering.barred = list_barred(search);
    return placement;
}
