#include "manager/scheduler/fit/tightening.h"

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

/* A load below 0 marks a cluster that the job has a reason to prefer. */
static bool may_change_cluster(const struct search *search, const struct packing_request *request)
{
    return search->rules->set->strategy == STRATEGY_SPREAD && !request->grow &&
           !claim_is_preempting(search->subject.claim) && search->targets.count > 1 &&
           search->targets.items[0].load >= 0 && is_crowded(search);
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

void tightening_choose_nodes(struct search *search)
{
    struct plan *plan = &search->plan;
    struct packing tight = {0};
    struct packing_request request = search_request(search, plan->size, ROOM_NOW);
    request.best_fit = true;
    request.prefer = plan->packing.prefer;
    request.grow = false;
    request.starts_at = search->now;
    request.length = search->subject.run_time.length;
    ARRAY_EACH (spot, plan->packing.spots)
        request.grow |= capacity_node_state(plan->cluster, spot->slot) == NODE_GROWABLE;
    request.counts_choices = may_change_cluster(search, &request);
    if (!packing_find(&tight, plan->cluster, &request, search->grounds.work)) {
        packing_release(&tight);
        return;
    }
    packing_release(&plan->packing);
    plan->packing = tight;
    if (request.counts_choices)
        compare_clusters(search, &request);
}
