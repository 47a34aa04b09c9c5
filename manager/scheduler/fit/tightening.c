#include "manager/scheduler/fit/tightening.h"

#include <stdlib.h>

#include "manager/scheduler/fit/reserved.h"
#include "manager/scheduler/fit/yielding.h"

/* A set is crowded once its clusters are this full, on average. */
#define CROWDED_LOAD 0.75

enum {
    CLUSTERS_COMPARED = 8
};

static bool is_tighter(const struct packing_waste *left, const struct packing_waste *right)
{
    if (left->drawbacks != right->drawbacks)
        return left->drawbacks < right->drawbacks;
    if (left->extension != right->extension)
        return left->extension < right->extension;
    return left->slack != right->slack ? left->slack < right->slack
                                       : left->choices < right->choices;
}

static bool is_crowded(const struct search *search)
{
    double loads = 0;
    ARRAY_EACH (target, search->targets)
        loads += target->load;
    return loads >= CROWDED_LOAD * (double)search->targets.count;
}

static bool is_bound_to_cluster(const struct search *search, const struct packing_request *request)
{
    return search->rules->set->strategy == STRATEGY_ORDERED || request->grow ||
           claim_is_preempting(search->subject.claim) || search->targets.count < 2 ||
           search->targets.items[0].is_preferred;
}

static void compare_clusters(struct search *search, const struct packing_request *request)
{
    struct plan *plan = &search->plan;
    SCOPED(packing_release) struct packing other = {0};
    const struct capacity *first = plan->cluster;
    size_t compared = 1;
    bool is_past_first = false;
    ARRAY_EACH (target, search->targets) {
        /* Those before it have no room. */
        if (!is_past_first || compared == CLUSTERS_COMPARED) {
            is_past_first |= target->cluster == first;
            continue;
        }
        compared++;
        if (!packing_find(&other, target->cluster, request, search->grounds.work) ||
            !is_tighter(&other.waste, &plan->packing.waste))
            continue;
        struct packing looser = plan->packing;
        plan->packing = other;
        plan->cluster = target->cluster;
        other = looser;
    }
}

/* False, and no change, if the best fit finds no room there. */
static bool tighten_on(struct search *search, struct capacity *cluster,
                       const struct packing_request *request)
{
    struct plan *plan = &search->plan;
    struct packing tight = {0};
    if (!packing_find(&tight, cluster, request, search->grounds.work)) {
        packing_release(&tight);
        return false;
    }
    packing_release(&plan->packing);
    plan->packing = tight;
    plan->cluster = cluster;
    if (request->counts_choices)
        compare_clusters(search, request);
    return true;
}

/* A job that may take what is promised to another still leaves it if it can, on any cluster that is
 * as good. But nodes that are kept for its queue come first, since nobody else could use them. */
static bool spare_promises(struct search *search, const struct packing_request *request)
{
    if (reserved_has_room(search, search->plan.cluster))
        return false;
    booking_list promised = yielding_list_overridden(search);
    if (promised.count == 0)
        return false;
    ARRAY_EACH (booking, promised)
        booking_apply(*booking);
    bool spares = tighten_on(search, search->plan.cluster, request);
    bool may_move = !is_bound_to_cluster(search, request);
    ARRAY_EACH (target, search->targets)
        spares = spares || (may_move && tighten_on(search, target->cluster, request));
    ARRAY_EACH (booking, promised)
        booking_lift(*booking);
    free(promised.items);
    return spares;
}

void tightening_choose_nodes(struct search *search)
{
    struct plan *plan = &search->plan;
    struct packing_request request = search_request(search, plan->size, ROOM_NOW);
    request.best_fit = true;
    request.prefer = plan->packing.prefer;
    request.grow = false;
    request.starts_at = search->now;
    request.length = search->subject.run_time.length;
    ARRAY_EACH (spot, plan->packing.spots)
        request.grow |= capacity_node_state(plan->cluster, spot->slot) == NODE_GROWABLE;
    request.counts_choices = search->rules->set->strategy == STRATEGY_SPREAD &&
                             !is_bound_to_cluster(search, &request) && is_crowded(search);
    if (!spare_promises(search, &request))
        tighten_on(search, plan->cluster, &request);
}
