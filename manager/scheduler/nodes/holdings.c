#include "manager/scheduler/nodes/holdings.h"

#include <stdlib.h>

#include "manager/scheduler/nodes/node_table.h"

uint32_t holdings_find_slot(struct capacity *cluster, const char *node)
{
    return node_table_use(cluster, node)->slot;
}

void holdings_add(holding_list *holdings, struct capacity *cluster, uint32_t slot,
                  const char *resource, tally amount)
{
    cluster->slots.items[slot]->holdings++;
    ARRAY_ADD(*holdings, (struct holding){amount, node_table_column(cluster, resource), slot});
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
