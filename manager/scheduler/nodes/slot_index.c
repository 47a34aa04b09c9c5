#include "manager/scheduler/nodes/slot_index.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/scheduler/support/array.h"

enum {
    BLOCK = 64 /* numbers that share one mask */
};

/* Only the words that are not zero, since most texts belong to few nodes. */
struct slot_set {
    ARRAY(struct word {
        uint64_t bits;
        uint32_t position;
    })
    words;
};

struct number {
    int64_t value;
    const struct slot_set *slots;
};

struct slot_index {
    struct map *sets;
    struct slot_set all;
    /* Made when a comparison first asks, and dropped at any change. */
    bool sorted;
    ARRAY(struct number) numbers;
    ARRAY(struct slot_set) blocks; /* each is the union of BLOCK numbers in a row */
};

struct slot_mask slot_mask_create(size_t slots, bool full)
{
    struct slot_mask mask = {memory_allocate_array(slots / 64 + 1, sizeof(uint64_t)),
                             slots / 64 + 1};
    if (full)
        slot_mask_fill(mask, true);
    return mask;
}

void slot_mask_fill(struct slot_mask mask, bool full)
{
    memset(mask.words, full ? 0xff : 0, mask.count * sizeof(uint64_t));
}

void slot_mask_unite(struct slot_mask mask, struct slot_mask other)
{
    for (size_t i = 0; i < mask.count; i++)
        mask.words[i] |= other.words[i];
}

void slot_mask_keep(struct slot_mask mask, struct slot_mask other, bool inside)
{
    for (size_t i = 0; i < mask.count; i++)
        mask.words[i] &= inside ? other.words[i] : ~other.words[i];
}

/* Nodes mostly come in the order of their slots, so the last word is the likeliest. */
static struct word *find_word(const struct slot_set *set, uint32_t position)
{
    for (size_t i = set->words.count; i-- > 0;)
        if (set->words.items[i].position == position)
            return &set->words.items[i];
    return NULL;
}

static void add_word(struct slot_set *set, struct word added)
{
    struct word *word = find_word(set, added.position);
    if (word)
        word->bits |= added.bits;
    else
        ARRAY_ADD(set->words, added);
}

static void remove_slot(struct slot_set *set, uint32_t slot)
{
    struct word *word = find_word(set, slot / 64);
    word->bits &= ~((uint64_t)1 << slot % 64);
    if (!word->bits)
        *word = set->words.items[--set->words.count];
}

static void mark_set(const struct slot_set *set, struct slot_mask mask)
{
    ARRAY_EACH (word, set->words)
        mask.words[word->position] |= word->bits;
}

static void set_destroy(void *value)
{
    struct slot_set *set = value;
    free(set->words.items);
    free(set);
}

static void forget_numbers(struct slot_index *index)
{
    ARRAY_EACH (block, index->blocks)
        free(block->words.items);
    index->blocks.count = index->numbers.count = 0;
    index->sorted = false;
}

struct slot_index *slot_index_create(void)
{
    struct slot_index *index = memory_allocate(sizeof(*index));
    index->sets = map_create();
    return index;
}

void slot_index_destroy(void *index)
{
    struct slot_index *self = index;
    forget_numbers(self);
    map_destroy(self->sets, set_destroy);
    free(self->all.words.items);
    free(self->numbers.items);
    free(self->blocks.items);
    free(self);
}

void slot_index_add(struct slot_index *index, const char *text, uint32_t slot)
{
    struct word word = {(uint64_t)1 << slot % 64, slot / 64};
    struct slot_set *set = map_get(index->sets, text);
    if (!set) {
        set = memory_allocate(sizeof(*set));
        map_put(index->sets, text, set);
    }
    add_word(set, word);
    add_word(&index->all, word);
    forget_numbers(index);
}

void slot_index_remove(struct slot_index *index, const char *text, uint32_t slot)
{
    struct slot_set *set = map_get(index->sets, text);
    remove_slot(set, slot);
    remove_slot(&index->all, slot);
    if (set->words.count == 0)
        set_destroy(map_remove(index->sets, text));
    forget_numbers(index);
}

bool slot_index_is_empty(const struct slot_index *index)
{
    return index->all.words.count == 0;
}

void slot_index_mark(const struct slot_index *index, const char *text, struct slot_mask mask)
{
    const struct slot_set *set = index ? map_get(index->sets, text) : NULL;
    if (set)
        mark_set(set, mask);
}

void slot_index_mark_all(const struct slot_index *index, struct slot_mask mask)
{
    if (index)
        mark_set(&index->all, mask);
}

static int compare_numbers(const void *left, const void *right)
{
    int64_t first = ((const struct number *)left)->value;
    int64_t second = ((const struct number *)right)->value;
    return (first > second) - (first < second);
}

static void sort_numbers(struct slot_index *index)
{
    int64_t value;
    MAP_EACH (struct slot_set, set, index->sets)
        if (text_to_integer(set_cursor.key, &value))
            ARRAY_ADD(index->numbers, (struct number){value, set});
    if (index->numbers.count > 1)
        qsort(index->numbers.items, index->numbers.count, sizeof(struct number), compare_numbers);
    for (size_t i = 0; i < index->numbers.count; i++) {
        if (i % BLOCK == 0)
            ARRAY_ADD(index->blocks, (struct slot_set){0});
        ARRAY_EACH (word, index->numbers.items[i].slots->words)
            add_word(&index->blocks.items[i / BLOCK], *word);
    }
    index->sorted = true;
}

static bool is_beyond(const struct number *number, int64_t bound, bool above)
{
    return above ? number->value > bound : number->value < bound;
}

void slot_index_mark_beyond(struct slot_index *index, int64_t bound, bool above,
                            struct slot_mask mask)
{
    if (!index)
        return;
    if (!index->sorted)
        sort_numbers(index);
    for (size_t start = 0; start < index->numbers.count; start += BLOCK) {
        const struct number *numbers = &index->numbers.items[start];
        size_t count = index->numbers.count - start < BLOCK ? index->numbers.count - start : BLOCK;
        int ends = is_beyond(numbers, bound, above) + is_beyond(&numbers[count - 1], bound, above);
        if (ends == 2)
            mark_set(&index->blocks.items[start / BLOCK], mask);
        for (size_t i = 0; ends == 1 && i < count; i++)
            if (is_beyond(&numbers[i], bound, above))
                mark_set(numbers[i].slots, mask);
    }
}

void slot_index_sort_out(const struct slot_index *index,
                         const struct slot_mask *(*choose)(void *context, uint32_t slot),
                         void *context)
{
    MAP_EACH (struct slot_set, set, index->sets) {
        const struct word *word = set->words.items;
        const struct slot_mask *mask =
            choose(context, 64 * word->position + (uint32_t)__builtin_ctzll(word->bits));
        if (mask)
            mark_set(set, *mask);
    }
}
