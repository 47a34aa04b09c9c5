#include "manager/scheduler/nodes/holdings.h"

#include <stdlib.h>
#include <string.h>

#include "manager/scheduler/nodes/node_table.h"
#include "manager/scheduler/nodes/occupants.h"

uint32_t holdings_find_slot(struct capacity *cluster, const char *node)
{
    return node_table_use(cluster, node)->slot;
}

void holdings_add_like(holding_list *holdings, struct capacity *cluster, struct holding like,
                       tally amount)
{
    if (amount == 0)
        return;
    like.amount = amount;
    like.first_stage = like.last_stage = 0;
    cluster->slots.items[like.slot]->holdings++;
    if (like.has_occupant)
        occupants_hold(like.occupant);
    ARRAY_ADD(*holdings, like);
}

void holdings_add(holding_list *holdings, struct capacity *cluster, uint32_t slot,
                  const char *resource, tally amount)
{
    holdings_add_like(
        holdings, cluster,
        (struct holding){.column = node_table_column(cluster, resource), .slot = slot}, amount);
}

void holdings_add_occupant(holding_list *holdings, struct capacity *cluster, uint32_t slot,
                           const char *key, int64_t pods)
{
    if (key)
        holdings_add_like(holdings, cluster,
                          (struct holding){.occupant = occupants_find(cluster, key),
                                           .slot = slot,
                                           .has_occupant = true},
                          pods);
}

void holdings_merge(holding_list *holdings, struct capacity *cluster, const holding_list *other,
                    int sign)
{
    ARRAY_EACH (holding, *other)
        holdings_add_like(holdings, cluster, *holding, sign * holding->amount);
    holdings_reduce(holdings, cluster);
}

void holdings_set_stages(holding_list *holdings, size_t first, struct stage_span stages)
{
    for (size_t i = first; i < holdings->count; i++) {
        holdings->items[i].first_stage = (uint8_t)stages.first;
        holdings->items[i].last_stage = (uint8_t)stages.last;
    }
}

/* No resource's name is an occupant's key. */
static const char *name_of(const struct holding *holding)
{
    return holding->has_occupant ? occupant_key(holding->occupant) : holding->column->resource;
}

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *first = left;
    const struct holding *second = right;
    if (first->slot != second->slot)
        return first->slot < second->slot ? -1 : 1;
    return first->column == second->column ? 0 : strcmp(name_of(first), name_of(second));
}

static tally peak_of(const struct holding *first, const struct holding *end)
{
    int last_start = 0;
    for (const struct holding *each = first; each < end; each++)
        last_start = each->first_stage > last_start ? each->first_stage : last_start;
    tally peak = 0;
    for (int stage = 0; stage <= last_start; stage++) {
        tally sum = 0;
        for (const struct holding *each = first; each < end; each++)
            sum += each->first_stage <= stage && stage <= each->last_stage ? each->amount : 0;
        peak = stage == 0 ? sum : tally_max(peak, sum);
    }
    return peak;
}

void holdings_reduce(holding_list *holdings, struct capacity *cluster)
{
    holding_list reduced = {0};
    if (holdings->count > 1)
        qsort(holdings->items, holdings->count, sizeof(struct holding), compare_holdings);
    for (size_t start = 0, end = 0; start < holdings->count; start = end) {
        const struct holding *first = &holdings->items[start];
        while (end < holdings->count && compare_holdings(first, &holdings->items[end]) == 0)
            end++;
        holdings_add_like(&reduced, cluster, *first, peak_of(first, holdings->items + end));
    }
    holdings_release(holdings, cluster);
    *holdings = reduced;
}

void holdings_release(holding_list *holdings, struct capacity *cluster)
{
    ARRAY_EACH (holding, *holdings) {
        struct worker_node *node = cluster->slots.items[holding->slot];
        if (holding->has_occupant)
            occupants_release(cluster, holding->occupant);
        if (--node->holdings == 0)
            node->busy_until = 0;
        node_table_drop_unused(cluster, node);
    }
    free(holdings->items);
    *holdings = (holding_list){0};
}

void holdings_expect_end(const holding_list *holdings, struct capacity *cluster, int64_t end)
{
    ARRAY_EACH (holding, *holdings) {
        struct worker_node *node = cluster->slots.items[holding->slot];
        node->busy_until = (int64_t)tally_max(node->busy_until, end);
    }
}

void holdings_take(const holding_list *holdings, struct capacity *cluster, enum room_view view,
                   int sign)
{
    ARRAY_EACH (holding, *holdings) {
        tally taken = sign > 0 ? holding->amount : -holding->amount;
        if (holding->has_occupant)
            occupants_add_pods(cluster, holding->occupant, view, holding->slot, (int64_t)taken);
        else
            node_table_add_room(cluster, holding->column, view, holding->slot, -taken);
    }
}

static bool clashes(const struct holding *holding, const struct capacity *cluster,
                    enum room_view view)
{
    int64_t work = 0;
    struct clash_test test =
        occupants_begin_test(cluster, occupant_separation(holding->occupant), view);
    return occupants_matter(cluster) && occupants_find_clash(&test, holding->slot, &work).found;
}

bool holdings_fit(const holding_list *holdings, const struct capacity *cluster, enum room_view view)
{
    /* Several holdings may share a node, so take them all before looking. */
    bool enough = true;
    ARRAY_EACH (holding, *holdings)
        if (!holding->has_occupant)
            holding->column->room[view][holding->slot] -= holding->amount;
    ARRAY_EACH (holding, *holdings) {
        if (holding->has_occupant) {
            enough = enough && !clashes(holding, cluster, view);
            continue;
        }
        if (holding->column->room[view][holding->slot] < 0 ||
            cluster->states.items[holding->slot] < NODE_READY)
            enough = false;
        holding->column->room[view][holding->slot] += holding->amount;
    }
    return enough;
}

bool holdings_equal(const holding_list *left, const holding_list *right)
{
    if (left->count != right->count)
        return false;
    for (size_t i = 0; i < left->count; i++) {
        const struct holding *first = &left->items[i];
        const struct holding *second = &right->items[i];
        if (first->slot != second->slot || first->column != second->column ||
            first->amount != second->amount)
            return false;
    }
    return true;
}

tally holdings_room(const struct holding *holding, enum room_view view)
{
    return holding->has_occupant ? holding->amount : holding->column->room[view][holding->slot];
}

tally holdings_shortfall(const holding_list *holdings, const char *resource)
{
    tally shortfall = 0;
    ARRAY_EACH (holding, *holdings)
        if (strcmp(name_of(holding), resource) == 0)
            shortfall += tally_max(0, holding->amount - holdings_room(holding, ROOM_NOW));
    return shortfall;
}

bool holdings_are_within(const holding_list *holdings, const holding_list *larger)
{
    size_t next = 0;
    ARRAY_EACH (holding, *holdings) {
        while (next < larger->count && compare_holdings(&larger->items[next], holding) < 0)
            next++;
        if (next == larger->count || larger->items[next].slot != holding->slot ||
            larger->items[next].column != holding->column ||
            larger->items[next].amount < holding->amount)
            return false;
    }
    return true;
}

static int compare_slots(const void *left, const void *right)
{
    uint32_t first = ((const struct holding *)left)->slot;
    uint32_t second = ((const struct holding *)right)->slot;
    return (first > second) - (first < second);
}

bool holdings_meet(const holding_list *holdings, const holding_list *other)
{
    ARRAY_EACH (holding, *other)
        if (holdings->count && bsearch(holding, holdings->items, holdings->count,
                                       sizeof(struct holding), compare_slots))
            return true;
    return false;
}
