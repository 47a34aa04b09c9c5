#include "manager/scheduler/nodes/suitability.h"

#include <stdlib.h>

#include "manager/scheduler/nodes/affinity.h"
#include "manager/scheduler/nodes/taints.h"

enum {
    CLUSTER_WORK = 150,
    TAINT_WORK = 30, /* for each pair of taint and toleration */
};

struct cluster_verdicts {
    const struct capacity *cluster;
    struct slot_mask selected; /* by the selectors and the affinity */
    struct slot_mask excluded; /* each of these two is without words if it would be empty */
    struct slot_mask doubted;
    bool follows_flavors; /* the rest is up to date */
    struct slot_mask flavored;
    struct slot_mask ailing;
    struct slot_mask tainted;
    struct slot_mask closed; /* these two may be without words too */
    struct slot_mask kept;
    struct slot_mask suiting[HORIZONS];
};

struct suitability {
    const struct pod_set *set;
    const struct wariness *wariness;
    int64_t *work;
    struct affinity *affinity;
    json_t *implied_tolerations;
    ARRAY(const json_t *) flavors;
    ARRAY(struct cluster_verdicts *) clusters;
};

struct suitability *suitability_create(const struct pod_set *set, const struct wariness *wariness,
                                       int64_t *work)
{
    struct suitability *suitability = memory_allocate(sizeof(*suitability));
    suitability->set = set;
    suitability->wariness = wariness;
    suitability->work = work;
    return suitability;
}

static void forget_flavors(struct cluster_verdicts *verdicts)
{
    free(TAKE(verdicts->flavored.words));
    free(TAKE(verdicts->ailing.words));
    free(TAKE(verdicts->tainted.words));
    free(TAKE(verdicts->closed.words));
    free(TAKE(verdicts->kept.words));
    for (size_t i = 0; i < HORIZONS; i++)
        free(TAKE(verdicts->suiting[i].words));
    verdicts->follows_flavors = false;
}

void suitability_destroy(struct suitability *suitability)
{
    ARRAY_EACH (verdicts, suitability->clusters) {
        forget_flavors(*verdicts);
        free((*verdicts)->selected.words);
        free((*verdicts)->excluded.words);
        free((*verdicts)->doubted.words);
        free(*verdicts);
    }
    affinity_destroy(suitability->affinity);
    json_decref(suitability->implied_tolerations);
    free(suitability->clusters.items);
    free(suitability->flavors.items);
    free(suitability);
}

void suitability_clear_flavors(struct suitability *suitability)
{
    suitability->flavors.count = 0;
    ARRAY_EACH (verdicts, suitability->clusters)
        forget_flavors(*verdicts);
}

void suitability_add_flavor(struct suitability *suitability, const json_t *flavor)
{
    ARRAY_ADD(suitability->flavors, flavor);
}

/* What the cluster adds to the pods */

static const json_t *overrides_of(const struct capacity *cluster)
{
    return tree_get(cluster->facts.object, "spec", "overrides");
}

static const json_t *override_for(const json_t *override, const struct pod_set *set)
{
    const json_t *targets = tree_get(override, "podSets");
    if (json_array_size(targets) && !tree_contains_string(targets, set->source->name))
        return NULL;
    return tree_get(override, "template", "spec");
}

/* The node selector and tolerations of the set's RuntimeClass, or NULL. */
static const json_t *runtime_class_of(const struct capacity *cluster, const struct pod_set *set)
{
    const char *name = set->source->runtime_class;
    return name ? tree_get(cluster->facts.description.objects, "RuntimeClass", "", name) : NULL;
}

int32_t suitability_outranks(const struct capacity *cluster, const struct pod_set *set,
                             enum room_view view)
{
    if (view == ROOM_EMPTY)
        return 0;
    TREE_EACH_ITEM (override, overrides_of(cluster)) {
        const json_t *spec = override_for(override, set);
        if (tree_get(spec, "priorityClassName") || tree_get(spec, "preemptionPolicy") ||
            tree_get(spec, "schedulerName"))
            return INT32_MIN;
    }
    return set->outranks;
}

/* Labels */

static json_t *merge_selector(const struct capacity *cluster, const struct pod_set *set)
{
    if (!overrides_of(cluster))
        return json_incref(set->source->node_selector);
    json_t *merged = json_object();
    json_object_update(merged, set->source->node_selector);
    TREE_EACH_ITEM (override, overrides_of(cluster)) {
        TREE_EACH_MEMBER (key, value, tree_get(override_for(override, set), "nodeSelector"))
            tree_set(merged, json_is_null(value) ? NULL : json_incref(value), key);
    }
    return merged;
}

static struct slot_mask select_nodes(struct suitability *suitability,
                                     const struct capacity *cluster)
{
    const struct pod_set *set = suitability->set;
    struct slot_mask mask = slot_mask_create(cluster->slots.count, true);
    json_auto_t *selector = merge_selector(cluster, set);
    node_table_keep_labelled(cluster, selector, mask);
    node_table_keep_labelled(cluster, tree_get(runtime_class_of(cluster, set), "nodeSelector"),
                             mask);
    *suitability->work += (int64_t)(json_object_size(selector) * (20 + mask.count / 2));
    if (!set->source->node_selector_terms)
        return mask;
    if (!suitability->affinity)
        suitability->affinity =
            affinity_create(set->source->node_selector_terms, suitability->work);
    affinity_keep_matching(suitability->affinity, cluster, mask, suitability->work);
    return mask;
}

/* Taints, which are judged once for all the nodes that have the same */

struct taint_test {
    const struct cluster_verdicts *verdicts;
    const json_t *tolerations;
    int64_t *work;
};

static const struct slot_mask *judge_taints(void *context, uint32_t slot)
{
    const struct taint_test *test = context;
    const json_t *taints = test->verdicts->cluster->slots.items[slot]->taints;
    *test->work +=
        (int64_t)(TAINT_WORK * json_array_size(taints) * (json_array_size(test->tolerations) + 1));
    enum taints_hindrance hindrance = taints_judge(taints, test->tolerations);
    if (hindrance == TAINTS_NONE)
        return NULL;
    return hindrance == TAINTS_PASSING ? &test->verdicts->ailing : &test->verdicts->tainted;
}

static void mark_tainted(struct suitability *suitability, const struct cluster_verdicts *verdicts)
{
    const struct capacity *cluster = verdicts->cluster;
    const struct pod_set *set = suitability->set;
    if (slot_index_is_empty(cluster->taints))
        return;
    if (!suitability->implied_tolerations)
        suitability->implied_tolerations = taints_implied_tolerations(set);
    json_auto_t *tolerations = json_copy(suitability->implied_tolerations);
    json_array_extend(tolerations, set->source->tolerations);
    json_array_extend(tolerations, tree_get(runtime_class_of(cluster, set), "tolerations"));
    TREE_EACH_ITEM (override, overrides_of(cluster))
        json_array_extend(tolerations, tree_get(override_for(override, set), "tolerations"));
    ARRAY_EACH (flavor, suitability->flavors)
        json_array_extend(tolerations, tree_get(*flavor, "spec", "tolerations"));
    slot_index_sort_out(cluster->taints, judge_taints,
                        &(struct taint_test){verdicts, tolerations, suitability->work});
}

/* Standings */

static void mark_standings(const struct suitability *suitability, struct cluster_verdicts *verdicts)
{
    const struct capacity *cluster = verdicts->cluster;
    const struct wariness *wariness = suitability->wariness;
    if (!slot_index_is_empty(cluster->excluded.slots)) {
        verdicts->excluded = slot_mask_create(cluster->slots.count, false);
        slot_index_mark_all(cluster->excluded.slots, verdicts->excluded);
    }
    if (!standings_may_doubt(cluster, wariness))
        return;
    verdicts->doubted = slot_mask_create(cluster->slots.count, false);
    if (cluster->facts.avoids_suspects)
        slot_index_mark_all(cluster->suspect.slots, verdicts->doubted);
    ARRAY_EACH (avoidance, wariness->preferences->nodes)
        if (preferences_node_applies(avoidance, capacity_name(cluster), wariness->now))
            slot_index_mark(cluster->names, avoidance->node, verdicts->doubted);
    *suitability->work +=
        (int64_t)(verdicts->doubted.count + 20 * wariness->preferences->nodes.count);
}

static enum node_verdict judge_standing(const struct suitability *suitability,
                                        const struct cluster_verdicts *verdicts, uint32_t slot)
{
    const struct capacity *cluster = verdicts->cluster;
    if (verdicts->excluded.words && slot_mask_has(verdicts->excluded, slot))
        return NODE_EXCLUDED;
    if (!verdicts->doubted.words || !slot_mask_has(verdicts->doubted, slot) ||
        suitability->wariness->uses_doubted)
        return verdicts->closed.words && slot_mask_has(verdicts->closed, slot) ? NODE_RESERVED
                                                                               : NODE_SUITS;
    return cluster->facts.avoids_suspects &&
                   map_get(cluster->suspect.names, capacity_node_name(cluster, slot))
               ? NODE_SUSPECT
               : NODE_AVOIDED;
}

/* Verdicts */

static void follow_closures(const struct closures *closures, struct cluster_verdicts *verdicts)
{
    node_set_mark(&closures->closed, verdicts->cluster, &verdicts->closed);
    node_set_mark(&closures->kept, verdicts->cluster, &verdicts->kept);
    if (verdicts->closed.words)
        slot_mask_keep(verdicts->suiting[HORIZON_NOW], verdicts->closed, false);
}

static void follow_flavors(struct suitability *suitability, struct cluster_verdicts *verdicts)
{
    size_t slots = verdicts->cluster->slots.count;
    verdicts->flavored = slot_mask_create(slots, true);
    verdicts->ailing = slot_mask_create(slots, false);
    verdicts->tainted = slot_mask_create(slots, false);
    ARRAY_EACH (flavor, suitability->flavors)
        node_table_keep_labelled(verdicts->cluster, tree_get(*flavor, "spec", "nodeLabels"),
                                 verdicts->flavored);
    mark_tainted(suitability, verdicts);
    for (size_t i = 0; i < COUNT_OF(verdicts->suiting); i++) {
        verdicts->suiting[i] = slot_mask_create(slots, true);
        slot_mask_keep(verdicts->suiting[i], verdicts->selected, true);
        slot_mask_keep(verdicts->suiting[i], verdicts->flavored, true);
        slot_mask_keep(verdicts->suiting[i], verdicts->tainted, false);
        if (i < HORIZON_RECOVERY)
            slot_mask_keep(verdicts->suiting[i], verdicts->ailing, false);
        if (i < HORIZON_SOME_DAY && verdicts->excluded.words)
            slot_mask_keep(verdicts->suiting[i], verdicts->excluded, false);
        if (i < HORIZON_SOME_DAY && verdicts->doubted.words && !suitability->wariness->uses_doubted)
            slot_mask_keep(verdicts->suiting[i], verdicts->doubted, false);
    }
    if (suitability->wariness->closures)
        follow_closures(suitability->wariness->closures, verdicts);
    verdicts->follows_flavors = true;
    *suitability->work += CLUSTER_WORK + 2 * (int64_t)verdicts->flavored.count;
}

static const struct cluster_verdicts *verdicts_on(struct suitability *suitability,
                                                  const struct capacity *cluster)
{
    struct cluster_verdicts *verdicts = NULL;
    for (size_t i = suitability->clusters.count; !verdicts && i-- > 0;)
        if (suitability->clusters.items[i]->cluster == cluster)
            verdicts = suitability->clusters.items[i];
    if (!verdicts) {
        verdicts = memory_allocate(sizeof(*verdicts));
        verdicts->cluster = cluster;
        verdicts->selected = select_nodes(suitability, cluster);
        mark_standings(suitability, verdicts);
        ARRAY_ADD(suitability->clusters, verdicts);
    }
    if (!verdicts->follows_flavors)
        follow_flavors(suitability, verdicts);
    return verdicts;
}

enum node_verdict suitability_judge(struct suitability *suitability, const struct capacity *cluster,
                                    uint32_t slot)
{
    const struct cluster_verdicts *verdicts = verdicts_on(suitability, cluster);
    if (!slot_mask_has(verdicts->flavored, slot))
        return NODE_WRONG_FLAVOR;
    if (!slot_mask_has(verdicts->selected, slot))
        return NODE_WRONG_LABELS;
    if (slot_mask_has(verdicts->tainted, slot))
        return NODE_TAINTED;
    return slot_mask_has(verdicts->ailing, slot) ? NODE_AILING
                                                 : judge_standing(suitability, verdicts, slot);
}

const struct slot_mask *suitability_mask(struct suitability *suitability,
                                         const struct capacity *cluster, enum horizon horizon)
{
    return &verdicts_on(suitability, cluster)->suiting[horizon];
}

const struct slot_mask *suitability_doubted(struct suitability *suitability,
                                            const struct capacity *cluster)
{
    const struct slot_mask *doubted = &verdicts_on(suitability, cluster)->doubted;
    return doubted->words ? doubted : NULL;
}

const struct slot_mask *suitability_kept(struct suitability *suitability,
                                         const struct capacity *cluster)
{
    const struct cluster_verdicts *verdicts = verdicts_on(suitability, cluster);
    if (!verdicts->kept.words)
        return NULL;
    slot_mask_keep(verdicts->kept, verdicts->suiting[HORIZON_NOW], true);
    return &verdicts->kept;
}

void suitability_cede(struct suitability *suitability, const struct capacity *cluster,
                      struct suitability *rival)
{
    struct slot_mask own = verdicts_on(suitability, cluster)->suiting[HORIZON_NOW];
    struct slot_mask wanted = slot_mask_create(cluster->slots.count, false);
    slot_mask_unite(wanted, verdicts_on(rival, cluster)->suiting[HORIZON_NOW]);
    for (size_t i = 0; i < rival->set->request_count; i++) {
        const struct pod_request *request = &rival->set->requests[i];
        const struct column *column = node_table_find_column(cluster, request->resource);
        for (uint32_t slot = 0; slot < cluster->slots.count; slot++)
            if (!column || column->room[ROOM_DRAINED][slot] < request->amount)
                slot_mask_remove(wanted, slot);
    }
    slot_mask_keep(own, wanted, false);
    free(wanted.words);
    *suitability->work += (int64_t)cluster->slots.count;
}
