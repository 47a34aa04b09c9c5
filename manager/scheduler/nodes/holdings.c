#include "manager/scheduler/nodes/holdings.h"

#include <stdlib.h>
#include <string.h>

#include "manager/scheduler/nodes/node_table.h"

uint32_t holdings_find_slot(struct capacity *cluster, const char *node)
{
    return node_table_use(cluster, node)->slot;
}

void holdings_add(holding_list *holdings, struct capacity *cluster, uint32_t slot,
                  const char *resource, tally amount)
{
    cluster->slots.items[slot]->holdings++;
    ARRAY_ADD(*holdings,
              (struct holding){amount, node_table_column(cluster, resource), .slot = slot});
}

void holdings_merge(holding_list *holdings, struct capacity *cluster, const holding_list *other,
                    int sign)
{
    ARRAY_EACH (holding, *other)
        holdings_add(holdings, cluster, holding->slot, holding->column->resource,
                     sign * holding->amount);
    holdings_reduce(holdings, cluster);
}

void holdings_set_stages(holding_list *holdings, size_t first, struct stage_span stages)
{
    for (size_t i = first; i < holdings->count; i++) {
        holdings->items[i].first_stage = (uint8_t)stages.first;
        holdings->items[i].last_stage = (uint8_t)stages.last;
    }
}

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *first = left;
    const struct holding *second = right;
    if (first->slot != second->slot)
        return first->slot < second->slot ? -1 : 1;
    return first->column == second->column
               ? 0
               : strcmp(first->column->resource, second->column->resource);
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
        tally peak = peak_of(first, holdings->items + end);
        if (peak != 0)
            holdings_add(&reduced, cluster, first->slot, first->column->resource, peak);
    }
    holdings_release(holdings, cluster);
    *holdings = reduced;
}

void holdings_release(holding_list *holdings, struct capacity *cluster)
{
    ARRAY_EACH (holding, *holdings) {
        struct worker_node *node = cluster->slots.items[holding->slot];
        node->holdings--;
        node_table_drop_unused(cluster, node);
    }
    free(holdings->items);
    *holdings = (holding_list){0};
}

void holdings_take(const holding_list *holdings, struct capacity *cluster, enum room_view view,
                   int sign)
{
    ARRAY_EACH (holding, *holdings)
        node_table_add_room(cluster, holding->column, view, holding->slot,
                            sign > 0 ? -holding->amount : holding->amount);
}

bool holdings_fit(const holding_list *holdings, const struct capacity *cluster, enum room_view view)
{
    /* Several holdings may share a node, so take them all before looking. */
    bool enough = true;
    ARRAY_EACH (holding, *holdings)
        holding->column->room[view][holding->slot] -= holding->amount;
    ARRAY_EACH (holding, *holdings) {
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
