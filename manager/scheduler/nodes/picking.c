#include "manager/scheduler/nodes/picking.h"

#include <stdlib.h>

#include "manager/scheduler/nodes/node_table.h"
#include "manager/scheduler/nodes/shortlist.h"
#include "manager/scheduler/nodes/taints.h"

enum {
    NEW_DRAWBACK = 1,
    LATE_DRAWBACK = 2,
    CONTESTED_DRAWBACK = 4,
    UNFIT_DRAWBACK = 8,
    SCORE_WORK = 8
};

struct picker {
    const struct capacity *cluster;
    const struct picking_request *request;
    json_t *tolerations;
    struct slot_mask incumbent;
    struct slot_mask overrun;
    struct slot_mask contested;
    struct slot_mask tainted;
};

bool node_need_is_met(const struct node_need *need)
{
    for (size_t i = 0; i < need->resources.count; i++)
        if (need->resources.items[i].amount > 0)
            return false;
    return need->nodes <= 0;
}

static struct slot_mask mask_of(const struct node_set *set, const struct capacity *cluster)
{
    struct slot_mask mask = slot_mask_create(cluster->slots.count, false);
    node_set_mark(&(node_set_list){&set, .count = 1}, cluster, &mask);
    return mask;
}

static const struct slot_mask *judge_taints(void *context, uint32_t slot)
{
    const struct picker *picker = context;
    const json_t *taints = picker->cluster->slots.items[slot]->taints;
    return taints_judge(taints, picker->tolerations) == TAINTS_NONE ? NULL : &picker->tainted;
}

static void picker_begin(struct picker *picker, const struct capacity *cluster,
                         const struct picking_request *request)
{
    *picker = (struct picker){cluster,
                              request,
                              json_array(),
                              mask_of(request->incumbent, cluster),
                              mask_of(request->overrun, cluster),
                              mask_of(request->contested, cluster),
                              slot_mask_create(cluster->slots.count, false)};
    json_array_extend(picker->tolerations, (json_t *)request->tolerations);
    TREE_EACH_ITEM (resource, request->resources)
        json_array_append_new(picker->tolerations,
                              taints_implied_toleration(tree_as_string(resource)));
    slot_index_sort_out(cluster->taints, judge_taints, picker);
}

static void picker_end(struct picker *picker)
{
    json_decref(picker->tolerations);
    free(picker->incumbent.words);
    free(picker->overrun.words);
    free(picker->contested.words);
    free(picker->tainted.words);
}

static int64_t free_time(const struct picking_request *request, uint32_t slot)
{
    return slot < request->free_at->count ? request->free_at->items[slot] : 0;
}

/* An incumbent may be busy with the very jobs that it was picked for. */
static struct node_score score_node(const struct picker *picker, uint32_t slot)
{
    int64_t free_at = free_time(picker->request, slot);
    bool is_new = !slot_mask_has(picker->incumbent, slot);
    bool is_late =
        is_new ? free_at > picker->request->needed_at : slot_mask_has(picker->overrun, slot);
    uint32_t drawbacks = (is_new ? NEW_DRAWBACK : 0) | (is_late ? LATE_DRAWBACK : 0) |
                         (slot_mask_has(picker->contested, slot) ? CONTESTED_DRAWBACK : 0) |
                         (slot_mask_has(picker->tainted, slot) ? UNFIT_DRAWBACK : 0);
    return (struct node_score){drawbacks, .slack = (double)free_at, .slot = slot};
}

/* Nothing says when a cluster's own pods will give up their devices. */
static void score_devices(const struct picker *picker, const struct column *column,
                          shortlist *nodes)
{
    bool is_wanted = tree_contains_string(picker->request->resources, column->resource);
    ARRAY_EACH (node, *nodes) {
        tally size = column->room[ROOM_EMPTY][node->slot];
        if ((size > 0) != is_wanted)
            node->drawbacks += UNFIT_DRAWBACK;
        else if (column->room[ROOM_DRAINED][node->slot] < size)
            node->drawbacks |= LATE_DRAWBACK;
    }
}

/* False if the node has nothing that is still needed. */
static bool lower_need(struct node_need *need, const struct capacity *cluster, uint32_t slot)
{
    bool helps = need->nodes > 0;
    need->nodes -= helps;
    for (size_t i = 0; i < need->resources.count; i++) {
        struct resource_amount *left = &need->resources.items[i];
        const struct column *column = node_table_find_column(cluster, left->resource);
        int64_t share =
            column ? (int64_t)tally_min(left->amount, column->room[ROOM_EMPTY][slot]) : 0;
        left->amount -= share;
        helps |= share > 0;
    }
    return helps;
}

static void add_pick(struct picking *picking, const struct picking_request *request,
                     struct node_score node)
{
    ARRAY_ADD(picking->slots, node.slot);
    picking->incumbents += !(node.drawbacks & NEW_DRAWBACK);
    picking->unfitness = (uint32_t)tally_max(picking->unfitness, node.drawbacks / UNFIT_DRAWBACK);
    picking->hindered |= (node.drawbacks & (LATE_DRAWBACK | CONTESTED_DRAWBACK)) != 0;
    picking->free_at = (int64_t)tally_max(picking->free_at, free_time(request, node.slot));
}

static bool has_needed_resource(const struct node_need *need, const struct capacity *cluster)
{
    for (size_t i = 0; i < need->resources.count; i++)
        if (need->resources.items[i].amount > 0 &&
            capacity_total(cluster, need->resources.items[i].resource, ROOM_EMPTY) > 0)
            return true;
    return need->nodes > 0;
}

struct picking picking_take(const struct capacity *cluster, const struct picking_request *request,
                            struct node_need *need, int64_t *work)
{
    struct picking picking = {.free_at = request->needed_at};
    if (!has_needed_resource(need, cluster))
        return picking;
    SCOPED(picker_end) struct picker picker;
    picker_begin(&picker, cluster, request);
    slot_list slots = node_set_list_slots(request->eligible, cluster);
    shortlist nodes = {0};
    ARRAY_EACH (slot, slots)
        ARRAY_ADD(nodes, score_node(&picker, *slot));
    ARRAY_EACH (column, cluster->columns)
        if ((*column)->is_device)
            score_devices(&picker, *column, &nodes);
    *work += SCORE_WORK * (int64_t)nodes.count;
    shortlist_order(&nodes);
    while (nodes.count > 0 && picking.slots.count < request->limit && !node_need_is_met(need)) {
        struct node_score best = nodes.items[0];
        if (lower_need(need, cluster, shortlist_take(&nodes)))
            add_pick(&picking, request, best);
        *work += 4 * SCORE_WORK;
    }
    free(nodes.items);
    free(slots.items);
    return picking;
}
