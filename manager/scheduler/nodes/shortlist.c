/* A binary heap, since most jobs need only the first few of many nodes. */
#include "manager/scheduler/nodes/shortlist.h"

static bool is_better(const struct node_score *left, const struct node_score *right)
{
    if (left->drawbacks != right->drawbacks)
        return left->drawbacks < right->drawbacks;
    if (left->extension != right->extension)
        return left->extension < right->extension;
    return left->slack != right->slack ? left->slack < right->slack : left->slot < right->slot;
}

static void sink(shortlist *nodes, size_t place)
{
    struct node_score *items = nodes->items;
    struct node_score sinking = items[place];
    for (size_t child; (child = 2 * place + 1) < nodes->count; place = child) {
        child += child + 1 < nodes->count && is_better(&items[child + 1], &items[child]);
        if (!is_better(&items[child], &sinking))
            break;
        items[place] = items[child];
    }
    items[place] = sinking;
}

void shortlist_order(shortlist *nodes)
{
    for (size_t place = nodes->count / 2; place-- > 0;)
        sink(nodes, place);
}

uint32_t shortlist_take(shortlist *nodes)
{
    uint32_t best = nodes->items[0].slot;
    nodes->items[0] = nodes->items[--nodes->count];
    sink(nodes, 0);
    return best;
}
