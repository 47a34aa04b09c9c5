#include "manager/scheduler/heap.h"

#include <stdlib.h>

#include "common/base/memory.h"

static void put(struct heap *heap, size_t index, struct heap_item *item)
{
    heap->items[index] = item;
    item->index = (uint32_t)index;
}

/* Fills the hole at `index` with `item`, moving it up or down as its order requires. */
static void settle(struct heap *heap, size_t index, struct heap_item *item)
{
    for (; index > 0 && heap_precedes(item, heap->items[(index - 1) / 2]); index = (index - 1) / 2)
        put(heap, index, heap->items[(index - 1) / 2]);
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && heap_precedes(heap->items[child + 1], heap->items[child]))
            child++;
        if (!heap_precedes(heap->items[child], item))
            break;
        put(heap, index, heap->items[child]);
    }
    put(heap, index, item);
}

struct heap_item *heap_first(const struct heap *heap)
{
    return heap->count ? heap->items[0] : NULL;
}

bool heap_contains(const struct heap *heap, const struct heap_item *item)
{
    return item->index < heap->count && heap->items[item->index] == item;
}

static size_t count_from(const struct heap *heap, size_t index, const struct heap_item *bound)
{
    if (index >= heap->count || !heap_precedes(heap->items[index], bound))
        return 0;
    return 1 + count_from(heap, 2 * index + 1, bound) + count_from(heap, 2 * index + 2, bound);
}

size_t heap_count_before(const struct heap *heap, const struct heap_item *bound)
{
    return count_from(heap, 0, bound);
}

void heap_add(struct heap *heap, struct heap_item *item)
{
    heap->items = memory_reserve(heap->items, &heap->capacity, heap->count + 1, sizeof(void *));
    heap->count++;
    settle(heap, heap->count - 1, item);
}

void heap_remove(struct heap *heap, struct heap_item *item)
{
    if (!heap_contains(heap, item))
        return;
    struct heap_item *last = heap->items[--heap->count];
    if (last != item)
        settle(heap, item->index, last);
}

void heap_move_all(struct heap *from, struct heap *to)
{
    if (to->count == 0) {
        struct heap empty = *to;
        *to = *from;
        *from = empty;
        return;
    }
    for (size_t i = 0; i < from->count; i++)
        heap_add(to, from->items[i]);
    from->count = 0;
}

void heap_release(struct heap *heap)
{
    free(heap->items);
    *heap = (struct heap){0};
}
