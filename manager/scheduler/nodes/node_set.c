#include "manager/scheduler/nodes/node_set.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/nodes/node_table.h"
#include "manager/scheduler/nodes/taints.h"

enum {
    LOOKUP_WORK = 20
};

/* A cluster gains slots without a change of layout, so masks differ in length. */
typedef ARRAY(uint64_t) word_list;

struct node_set {
    struct map *parts; /* a word_list for each cluster, by name */
    int64_t *work;
};

struct node_set *node_set_create(int64_t *work)
{
    struct node_set *set = memory_allocate(sizeof(*set));
    set->parts = map_create();
    set->work = work;
    return set;
}

static void part_destroy(void *value)
{
    word_list *part = value;
    free(part->items);
    free(part);
}

void node_set_destroy(struct node_set *set)
{
    if (set)
        map_destroy(set->parts, part_destroy);
    free(set);
}

void node_set_release(struct node_set **set)
{
    node_set_destroy(TAKE(*set));
}

static word_list *find_part(const struct node_set *set, const char *cluster)
{
    *set->work += LOOKUP_WORK;
    return map_get(set->parts, cluster);
}

static word_list *use_part(struct node_set *set, const char *cluster, size_t words)
{
    word_list *part = find_part(set, cluster);
    if (!part) {
        part = memory_allocate(sizeof(*part));
        map_put(set->parts, cluster, part);
    }
    while (part->count < words)
        ARRAY_ADD(*part, 0);
    return part;
}

/* Accepts a NULL part. */
static uint64_t word_at(const word_list *part, size_t index)
{
    return part && index < part->count ? part->items[index] : 0;
}

static bool part_has(const word_list *part, uint32_t slot)
{
    return word_at(part, slot / 64) >> slot % 64 & 1;
}

/* Changing a set */

static void add_words(struct node_set *set, const char *cluster, const uint64_t *words,
                      size_t count)
{
    while (count > 0 && words[count - 1] == 0)
        count--;
    word_list *part = count ? use_part(set, cluster, count) : NULL;
    for (size_t i = 0; i < count; i++)
        part->items[i] |= words[i];
    *set->work += (int64_t)count;
}

static void keep_words(struct node_set *set, word_list *part, const word_list *other, bool inside)
{
    for (size_t i = 0; i < part->count; i++)
        part->items[i] &= inside ? word_at(other, i) : ~word_at(other, i);
    *set->work += (int64_t)part->count;
}

void node_set_add(struct node_set *set, const struct capacity *cluster, uint32_t slot)
{
    word_list *part = use_part(set, capacity_name(cluster), slot / 64 + 1);
    slot_mask_add((struct slot_mask){part->items, part->count}, slot);
}

void node_set_add_matching(struct node_set *set, const struct capacity *cluster,
                           const json_t *names, const json_t *labels)
{
    struct slot_mask mask = slot_mask_create(cluster->slots.count, !names);
    TREE_EACH_ITEM (name, names)
        slot_index_mark(cluster->names, tree_as_string(name), mask);
    node_table_keep_labelled(cluster, labels, mask);
    add_words(set, capacity_name(cluster), mask.words, mask.count);
    *set->work += LOOKUP_WORK * (int64_t)(json_array_size(names) + json_object_size(labels));
    free(mask.words);
}

void node_set_unite(struct node_set *set, const struct node_set *other)
{
    MAP_EACH (word_list, part, other->parts)
        add_words(set, part_cursor.key, part->items, part->count);
}

void node_set_keep(struct node_set *set, const struct node_set *other, bool inside)
{
    MAP_EACH (word_list, part, set->parts)
        keep_words(set, part, find_part(other, part_cursor.key), inside);
}

struct ailment_test {
    const struct capacity *cluster;
    struct slot_mask unsound;
};

/* Each taint is judged alone, since one that lasts would hide one that passes. */
static const struct slot_mask *judge_ailments(void *context, uint32_t slot)
{
    const struct ailment_test *test = context;
    TREE_EACH_ITEM (taint, test->cluster->slots.items[slot]->taints) {
        json_auto_t *alone = json_pack("[O]", taint);
        if (taints_judge(alone, NULL) == TAINTS_PASSING)
            return &test->unsound;
    }
    return NULL;
}

void node_set_keep_sound(struct node_set *set, const struct capacity *cluster)
{
    word_list *part = find_part(set, capacity_name(cluster));
    if (!part)
        return;
    struct ailment_test test = {cluster, slot_mask_create(cluster->slots.count, false)};
    slot_index_sort_out(cluster->taints, judge_ailments, &test);
    slot_index_mark_all(cluster->excluded.slots, test.unsound);
    if (cluster->facts.avoids_suspects)
        slot_index_mark_all(cluster->suspect.slots, test.unsound);
    for (uint32_t slot = 0; slot < 64 * test.unsound.count; slot++)
        if (slot >= cluster->states.count || cluster->states.items[slot] != NODE_READY)
            slot_mask_add(test.unsound, slot);
    keep_words(set, part, &(word_list){test.unsound.words, .count = test.unsound.count}, false);
    *set->work += (int64_t)cluster->slots.count / 4;
    free(test.unsound.words);
}

/* Questions */

bool node_set_has(const struct node_set *set, const struct capacity *cluster, uint32_t slot)
{
    return part_has(find_part(set, capacity_name(cluster)), slot);
}

bool node_set_has_any(const struct node_set *set, const struct capacity *cluster)
{
    const word_list *part = find_part(set, capacity_name(cluster));
    for (size_t i = 0; part && i < part->count; i++)
        if (part->items[i])
            return true;
    return false;
}

bool node_set_meets(const struct node_set *set, const struct node_set *other)
{
    MAP_EACH (word_list, part, set->parts) {
        const word_list *theirs = find_part(other, part_cursor.key);
        *set->work += (int64_t)part->count;
        for (size_t i = 0; i < part->count; i++)
            if (part->items[i] & word_at(theirs, i))
                return true;
    }
    return false;
}

bool node_set_meets_holdings(const struct node_set *set, const struct capacity *cluster,
                             const holding_list *holdings)
{
    const word_list *part = holdings->count ? find_part(set, capacity_name(cluster)) : NULL;
    for (size_t i = 0; part && i < holdings->count; i++)
        if (part_has(part, holdings->items[i].slot))
            return true;
    return false;
}

slot_list node_set_list_slots(const struct node_set *set, const struct capacity *cluster)
{
    const word_list *part = find_part(set, capacity_name(cluster));
    slot_list slots = {0};
    for (size_t word = 0; part && word < part->count; word++) {
        for (uint64_t bits = part->items[word]; bits; bits &= bits - 1) {
            size_t slot = 64 * word + (size_t)__builtin_ctzll(bits);
            if (slot < cluster->states.count && (cluster->states.items[slot] == NODE_READY ||
                                                 cluster->states.items[slot] == NODE_DOWN))
                ARRAY_ADD(slots, (uint32_t)slot);
        }
    }
    *set->work += 2 * (int64_t)slots.count;
    return slots;
}

struct requests node_set_total(const struct capacity *cluster, const slot_list *slots)
{
    struct requests total = {
        .items = memory_allocate_array(cluster->columns.count + 1, sizeof(*total.items))};
    ARRAY_EACH (column, cluster->columns) {
        tally sum = 0;
        ARRAY_EACH (slot, *slots)
            sum += (*column)->room[ROOM_EMPTY][*slot];
        if (sum > 0)
            total.items[total.count++] = (struct resource_amount){
                text_copy((*column)->resource), (int64_t)tally_min(sum, INT64_MAX)};
    }
    return total;
}

bool node_set_has_room(const struct node_set *set, const struct capacity *cluster,
                       const struct requests *requests)
{
    slot_list slots = node_set_list_slots(set, cluster);
    for (size_t i = 0; i < requests->count; i++) {
        const struct resource_amount *request = &requests->items[i];
        const struct column *column = node_table_find_column(cluster, request->resource);
        size_t left = 0;
        ARRAY_EACH (slot, slots)
            if (cluster->states.items[*slot] == NODE_READY &&
                (column ? column->room[ROOM_NOW][*slot] : 0) >= request->amount)
                slots.items[left++] = *slot;
        slots.count = left;
    }
    free(slots.items);
    return slots.count > 0;
}

void node_set_mark(const node_set_list *sets, const struct capacity *cluster,
                   struct slot_mask *mask)
{
    ARRAY_EACH (set, *sets) {
        const word_list *part = find_part(*set, capacity_name(cluster));
        if (!part)
            continue;
        if (!mask->words)
            *mask = slot_mask_create(cluster->slots.count, false);
        for (size_t i = 0; i < mask->count; i++)
            mask->words[i] |= word_at(part, i);
        *(*set)->work += (int64_t)mask->count;
    }
}
