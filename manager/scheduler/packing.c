#include "manager/scheduler/packing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/kube/selector.h"
#include "manager/scheduler/taints.h"

struct draw {
    tally *room;
    const tally *placeholders;
    int64_t amount;
};

/* One pod set, resolved against the cluster. */
struct member {
    struct draw *needs;
    uint8_t *verdicts;
    int64_t pods;
    int32_t outranks; /* from packing_outranks() */
};

struct packer {
    struct packing *packing;
    struct capacity *cluster;
    const struct packing_request *request;
    struct member *members;
    size_t *order;           /* of the members */
    unsigned states;         /* a bit for each usable enum node_state */
    const char *outer_value; /* of the domain that the whole gang is being tried in */
    int64_t work;
};

/* Which nodes suit a pod */

static const json_t *override_for(const json_t *override, const struct pod_set *set)
{
    const json_t *targets = tree_get(override, "podSets");
    if (json_array_size(targets) && !tree_contains_string(targets, set->name))
        return NULL;
    return tree_get(override, "template", "spec");
}

/* The node selector and tolerations that the cluster adds for the set's RuntimeClass, or NULL. */
static const json_t *runtime_class_of(const struct capacity *cluster, const struct pod_set *set)
{
    return tree_get(cluster->description, "objects", "RuntimeClass", "",
                    tree_string(set->source, "runtimeClass"));
}

static enum taints_hindrance judge_taints(const struct capacity *cluster, const struct node *node,
                                          const struct pod_set *set,
                                          const struct confinement *confinement)
{
    if (json_array_size(node->taints) == 0)
        return TAINTS_NONE;
    json_auto_t *tolerations = json_copy(set->implied_tolerations);
    json_array_extend(tolerations, tree_get(set->source, "tolerations"));
    json_array_extend(tolerations, tree_get(runtime_class_of(cluster, set), "tolerations"));
    TREE_EACH_ITEM (override, tree_get(cluster->object, "spec", "overrides"))
        json_array_extend(tolerations, tree_get(override_for(override, set), "tolerations"));
    ARRAY_EACH (flavor, confinement->flavors)
        json_array_extend(tolerations, tree_get(*flavor, "spec", "tolerations"));
    return taints_judge(node->taints, tolerations);
}

static bool matches_selector(const json_t *overrides, const struct node *node,
                             const struct pod_set *set)
{
    json_t *own = tree_get(set->source, "nodeSelector");
    if (!overrides)
        return selector_has_labels(own, node->labels);
    json_auto_t *merged = json_object();
    json_object_update(merged, own);
    TREE_EACH_ITEM (override, overrides) {
        TREE_EACH_MEMBER (key, value, tree_get(override_for(override, set), "nodeSelector"))
            tree_set(merged, json_is_null(value) ? NULL : json_incref(value), key);
    }
    return selector_has_labels(merged, node->labels);
}

enum node_verdict packing_judge_node(const struct capacity *cluster, const struct node *node,
                                     const struct pod_set *set,
                                     const struct confinement *confinement)
{
    const json_t *overrides = tree_get(cluster->object, "spec", "overrides");
    ARRAY_EACH (flavor, confinement->flavors)
        if (!selector_has_labels(tree_get(*flavor, "spec", "nodeLabels"), node->labels))
            return NODE_WRONG_FLAVOR;
    if (!matches_selector(overrides, node, set) ||
        !selector_has_labels(tree_get(runtime_class_of(cluster, set), "nodeSelector"),
                             node->labels) ||
        !selector_matches_node(tree_get(set->source, "nodeSelectorTerms"), node->name,
                               node->labels))
        return NODE_WRONG_LABELS;
    static const enum node_verdict verdicts[] = {[TAINTS_NONE] = NODE_SUITS,
                                                 [TAINTS_PASSING] = NODE_AILING,
                                                 [TAINTS_LASTING] = NODE_TAINTED};
    return verdicts[judge_taints(cluster, node, set, confinement)];
}

int32_t packing_outranks(const struct capacity *cluster, const struct pod_set *set,
                         enum room_view view)
{
    if (view == ROOM_EMPTY)
        return 0;
    TREE_EACH_ITEM (override, tree_get(cluster->object, "spec", "overrides")) {
        const json_t *spec = override_for(override, set);
        if (tree_get(spec, "priorityClassName") || tree_get(spec, "preemptionPolicy") ||
            tree_get(spec, "schedulerName"))
            return INT32_MIN;
    }
    return set->outranks;
}

bool packing_placeholders_stay(const struct capacity *cluster, uint32_t slot, int32_t outranks)
{
    const struct node *node = outranks < 0 ? cluster->slots.items[slot] : NULL;
    return node && node->placeholder_priority >= outranks;
}

static bool node_suits(struct packer *packer, size_t index, uint32_t slot)
{
    const struct packing_request *request = packer->request;
    const struct node *node = packer->cluster->slots.items[slot];
    uint8_t *verdict = &packer->members[index].verdicts[slot];
    if (*verdict == NODE_UNJUDGED) {
        *verdict = packing_judge_node(packer->cluster, node, &request->demand->pod_sets[index],
                                      &request->confinements[index]);
        packer->work += 20;
    }
    return *verdict == NODE_SUITS || (*verdict == NODE_AILING && request->use_down_nodes);
}

/* Filling nodes. Room is taken while a gang is being packed, and always given back. */

static void shift_room(const struct packer *packer, const struct spot *spot, int sign)
{
    const struct draw *need = packer->members[spot->pod_set].needs;
    for (; need->amount; need++)
        need->room[spot->slot] += (tally)sign * need->amount * spot->pods;
}

static void undo_spots(struct packer *packer, size_t kept)
{
    struct packing *packing = packer->packing;
    while (packing->spots.count > kept)
        shift_room(packer, &packing->spots.items[--packing->spots.count], 1);
}

static tally usable_room(const struct draw *need, uint32_t slot, bool placeholders_stay)
{
    return need->room[slot] - (placeholders_stay ? need->placeholders[slot] : 0);
}

static int64_t pods_that_fit(const struct packer *packer, size_t index, uint32_t slot,
                             int64_t wanted)
{
    const struct member *member = &packer->members[index];
    bool stay = packing_placeholders_stay(packer->cluster, slot, member->outranks);
    for (const struct draw *need = member->needs; need->amount; need++)
        if (usable_room(need, slot, stay) < need->amount)
            return 0;
    for (const struct draw *need = member->needs; need->amount; need++)
        wanted = (int64_t)tally_min(wanted, (int64_t)usable_room(need, slot, stay) / need->amount);
    return wanted;
}

/* Puts pods on the domain's nodes, or on any if it is NULL, and gives the number left over. */
static int64_t fill_nodes(struct packer *packer, size_t index, const struct domain *domain,
                          unsigned states, int64_t left)
{
    const uint8_t *node_states = packer->cluster->states.items;
    size_t count = domain ? domain->slots.count : packer->cluster->slots.count;
    size_t i = 0;
    for (; i < count && left > 0; i++) {
        uint32_t slot = domain ? domain->slots.items[i] : (uint32_t)i;
        int64_t pods =
            states >> node_states[slot] & 1 ? pods_that_fit(packer, index, slot, left) : 0;
        if (pods == 0 || !node_suits(packer, index, slot))
            continue;
        if (packer->outer_value &&
            strcmp(packer->outer_value, tree_string(packer->cluster->slots.items[slot]->labels,
                                                    packer->request->demand->topology.level)) != 0)
            continue;
        struct spot spot = {slot, (uint32_t)index, pods};
        ARRAY_ADD(packer->packing->spots, spot);
        shift_room(packer, &spot, -1);
        left -= pods;
    }
    packer->work += (int64_t)i;
    return left;
}

static bool fill_domain(struct packer *packer, size_t index, const struct domain *domain,
                        int64_t *most_found)
{
    const unsigned growable = 1U << NODE_GROWABLE;
    size_t kept = packer->packing->spots.count;
    int64_t pods = packer->members[index].pods;
    int64_t left = fill_nodes(packer, index, domain, packer->states & ~growable, pods);
    if (packer->states & growable)
        left = fill_nodes(packer, index, domain, growable, left);
    if (left == 0)
        return true;
    *most_found = (int64_t)tally_max(*most_found, pods - left);
    undo_spots(packer, kept);
    return false;
}

static bool binds(const struct packer *packer, const struct topology *topology)
{
    return topology->level && (topology->required || packer->request->prefer);
}

static bool fill_pod_set(struct packer *packer, size_t index, const struct domain *outer)
{
    const struct topology *topology = &packer->request->demand->pod_sets[index].topology;
    struct packing *packing = packer->packing;
    int64_t found = 0;
    if (packer->members[index].pods == 0)
        return true;
    if (binds(packer, topology)) {
        MAP_EACH (struct domain, domain, capacity_domains(packer->cluster, topology->level))
            if (fill_domain(packer, index, domain, &found))
                return true;
    } else if (fill_domain(packer, index, outer, &found)) {
        return true;
    }
    if (packing->short_found < 0 ||
        (packing->short_pod_set == index && found > packing->short_found)) {
        packing->short_pod_set = index;
        packing->short_found = found;
    }
    return false;
}

/* A pod set that fails goes first next time, since an easier one may have taken its nodes. */
static bool fill_gang(struct packer *packer, const struct domain *domain)
{
    size_t count = packer->request->demand->count;
    for (size_t round = 0; round < count; round++) {
        size_t done = 0;
        while (done < count && fill_pod_set(packer, packer->order[done], domain))
            done++;
        if (done == count)
            return true;
        undo_spots(packer, 0);
        if (done == 0)
            return false;
        size_t failed = packer->order[done];
        memmove(packer->order + 1, packer->order, done * sizeof(size_t));
        packer->order[0] = failed;
    }
    return count == 0;
}

static double busyness(const struct capacity *cluster, uint32_t slot)
{
    double most = 0;
    ARRAY_EACH (each, cluster->columns) {
        tally *const *room = (*each)->room;
        if (room[ROOM_EMPTY][slot] > 0)
            most = fmax(most, (double)(room[ROOM_DRAINED][slot] - room[ROOM_NOW][slot]) /
                                  (double)room[ROOM_EMPTY][slot]);
    }
    return most;
}

static int compare_busyness(const void *left, const void *right, void *context)
{
    const double *busy = context;
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    if (busy[first] != busy[second])
        return busy[first] < busy[second] ? -1 : 1;
    return (first > second) - (first < second);
}

static bool fill_emptiest(struct packer *packer)
{
    size_t count = packer->cluster->slots.count;
    SCOPED_FREE double *busy = memory_allocate_array(count + 1, sizeof(double));
    SCOPED_FREE uint32_t *slots = memory_allocate_array(count + 1, sizeof(uint32_t));
    for (uint32_t slot = 0; slot < count; slot++) {
        slots[slot] = slot;
        busy[slot] = busyness(packer->cluster, slot);
    }
    qsort_r(slots, count, sizeof(uint32_t), compare_busyness, busy);
    packer->work += 20 * (int64_t)count;
    return fill_gang(packer, &(struct domain){{slots, count, count}});
}

static bool fill_cluster(struct packer *packer)
{
    const struct topology *topology = &packer->request->demand->topology;
    if (!binds(packer, topology))
        return packer->request->emptiest_first ? fill_emptiest(packer) : fill_gang(packer, NULL);
    MAP_EACH (struct domain, domain, capacity_domains(packer->cluster, topology->level)) {
        packer->outer_value = domain_cursor.key;
        if (fill_gang(packer, domain))
            return true;
    }
    return false;
}

/* False if the cluster's totals already rule the pod set out. */
static bool resolve_member(struct packer *packer, size_t index, struct draw *needs)
{
    const struct packing_request *request = packer->request;
    const struct pod_set *set = &request->demand->pod_sets[index];
    struct member *member = &packer->members[index];
    bool totals_bind = packer->states == 1U << NODE_READY && !request->diagnose;
    *member = (struct member){needs, NULL, gang_pods(request->demand, index, request->size),
                              packing_outranks(packer->cluster, set, request->view)};
    for (size_t i = 0; member->pods > 0 && i < set->request_count; i++) {
        const struct column *column =
            capacity_find_column(packer->cluster, set->requests[i].resource);
        int64_t amount = set->requests[i].amount;
        if (!column || (totals_bind && column->total[request->view] < (tally)amount * member->pods))
            return false;
        needs[i] = (struct draw){column->room[request->view], column->placeholders, amount};
    }
    member->verdicts =
        capacity_verdicts(packer->cluster, buffer_text(&request->confinements[index].key));
    return true;
}

bool packing_find(struct packing *packing, struct capacity *cluster,
                  const struct packing_request *request, int64_t *work)
{
    const struct gang *demand = request->demand;
    size_t need_count = 1;
    for (size_t i = 0; i < demand->count; i++)
        need_count += demand->pod_sets[i].request_count + 1;
    SCOPED_FREE struct draw *needs = memory_allocate_array(need_count, sizeof(*needs));
    SCOPED_FREE struct member *members = memory_allocate_array(demand->count + 1, sizeof(*members));
    SCOPED_FREE size_t *order = memory_allocate_array(demand->count + 1, sizeof(*order));
    struct packer packer = {packing, cluster, request, members, order, .states = 1U << NODE_READY};
    if (request->use_down_nodes)
        packer.states |= 1U << NODE_DOWN;
    if (request->grow && cluster->state_counts[NODE_GROWABLE])
        packer.states |= 1U << NODE_GROWABLE;

    capacity_trim_caches(cluster);
    packing->spots.count = 0;
    packing->prefer = request->prefer;
    packing->short_pod_set = 0;
    packing->short_found = -1;
    *work += 50;
    for (size_t i = 0, used = 0; i < demand->count; i++) {
        order[i] = i;
        if (!resolve_member(&packer, i, needs + used)) {
            packing->short_pod_set = i;
            packing->short_found = 0;
            return false;
        }
        used += demand->pod_sets[i].request_count + 1;
    }
    bool fits = fill_cluster(&packer);
    ARRAY_EACH (spot, packing->spots)
        shift_room(&packer, spot, 1);
    packing->short_found = (int64_t)tally_max(0, packing->short_found);
    *work += packer.work;
    return fits;
}

void packing_release(struct packing *packing)
{
    free(packing->spots.items);
    *packing = (struct packing){0};
}
