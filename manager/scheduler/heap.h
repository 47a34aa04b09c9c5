/* A binary heap of items embedded in other structures, in queue order: highest rank first, then
 * lowest key. A zeroed heap is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct heap_item {
    int64_t key;
    int32_t rank;
    uint32_t index;
};

struct heap {
    struct heap_item **items;
    size_t count;
    size_t capacity;
};

static inline bool heap_precedes(const struct heap_item *left, const struct heap_item *right)
{
    return left->rank != right->rank ? left->rank > right->rank : left->key < right->key;
}

/* NULL when empty. */
struct heap_item *heap_first(const struct heap *heap);
bool heap_contains(const struct heap *heap, const struct heap_item *item);
/* How many items precede `bound`, in time proportional to the answer. */
size_t heap_count_before(const struct heap *heap, const struct heap_item *bound);

/* An item's rank and key must not change while it is in a heap. */
void heap_add(struct heap *heap, struct heap_item *item);
/* Does nothing if the item is not in this heap. */
void heap_remove(struct heap *heap, struct heap_item *item);
void heap_move_all(struct heap *from, struct heap *to);
void heap_release(struct heap *heap);
