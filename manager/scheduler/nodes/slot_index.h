/* Sets of nodes as bits, and an index from texts to the nodes that have them. A node is known by
 * its slot. With these, a selector costs a few words of arithmetic for each of its parts, however
 * many nodes it is put to. Private to this folder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct slot_mask {
    uint64_t *words;
    size_t count;
};

/* Released with free(mask.words). Masks that are used together must be for as many slots. */
struct slot_mask slot_mask_create(size_t slots, bool full);
void slot_mask_fill(struct slot_mask mask, bool full);
void slot_mask_unite(struct slot_mask mask, struct slot_mask other);
/* Keeps the slots that are in `other`, or those that are not. */
void slot_mask_keep(struct slot_mask mask, struct slot_mask other, bool inside);

static inline bool slot_mask_has(struct slot_mask mask, uint32_t slot)
{
    return mask.words[slot / 64] >> slot % 64 & 1;
}

static inline void slot_mask_add(struct slot_mask mask, uint32_t slot)
{
    mask.words[slot / 64] |= (uint64_t)1 << slot % 64;
}

static inline void slot_mask_remove(struct slot_mask mask, uint32_t slot)
{
    mask.words[slot / 64] &= ~((uint64_t)1 << slot % 64);
}

/* A slot has at most one text in an index. */
struct slot_index;

struct slot_index *slot_index_create(void);
void slot_index_destroy(void *index);
void slot_index_add(struct slot_index *index, const char *text, uint32_t slot);
void slot_index_remove(struct slot_index *index, const char *text, uint32_t slot);
bool slot_index_is_empty(const struct slot_index *index);

/* Each adds slots to `mask`, and takes a NULL index as empty. */
void slot_index_mark(const struct slot_index *index, const char *text, struct slot_mask mask);
void slot_index_mark_all(const struct slot_index *index, struct slot_mask mask);
/* Those whose text is an integer above `bound`, or below it. */
void slot_index_mark_beyond(struct slot_index *index, int64_t bound, bool above,
                            struct slot_mask mask);

/* Asks `choose` about one slot of each text, and adds all of that text's slots to the mask that it
 * gives, unless that is NULL. */
void slot_index_sort_out(const struct slot_index *index,
                         const struct slot_mask *(*choose)(void *context, uint32_t slot),
                         void *context);
