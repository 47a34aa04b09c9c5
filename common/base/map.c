/* A balanced tree finds the entries and a list keeps their order. Unlike a hash table, a tree never
 * has to be rebuilt as it grows, and no choice of keys can make it deep. */
#include "common/base/map.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/memory.h"
#include "common/base/search_tree.h"

struct entry {
    RB_ENTRY(entry) branches;
    uint64_t hash;
    TAILQ_ENTRY(entry) link;
    void *value;
    char key[];
};

struct map {
    RB_HEAD(entry_tree, entry) tree;
    TAILQ_HEAD(, entry) order;
    size_t size;
};

/* The tree is sorted by this first, only so that most comparisons are of two numbers. Keys that are
 * chosen to collide cost a comparison of texts at each level, and no more. */
static uint64_t hash_of(const char *key)
{
    size_t length = strlen(key);
    uint64_t hash = length;
    for (uint64_t word; length >= sizeof word; key += sizeof word, length -= sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    for (; length > 0; length--)
        hash = (hash << 8 | hash >> 56) ^ (unsigned char)*key++;
    return hash;
}

static int compare_key(uint64_t hash, const char *key, const struct entry *entry)
{
    if (hash != entry->hash)
        return hash < entry->hash ? -1 : 1;
    return strcmp(key, entry->key);
}

static int compare(const struct entry *left, const struct entry *right)
{
    return compare_key(left->hash, left->key, right);
}

SEARCH_TREE_FUNCTIONS(entry_tree, entry, branches, compare)

/* RB_FIND would need the key to be copied into an entry. */
static struct entry *find(const struct map *map, const char *key)
{
    if (!map || !key)
        return NULL;
    uint64_t hash = hash_of(key);
    struct entry *entry = RB_ROOT(&map->tree);
    /* Indexing spares the processor a branch that it cannot predict. */
    while (entry && entry->hash != hash)
        entry = (struct entry *[]){RB_LEFT(entry, branches),
                                   RB_RIGHT(entry, branches)}[hash > entry->hash];
    for (int side; entry && (side = compare_key(hash, key, entry)) != 0;)
        entry = side < 0 ? RB_LEFT(entry, branches) : RB_RIGHT(entry, branches);
    return entry;
}

struct map *map_create(void)
{
    struct map *map = memory_allocate(sizeof *map);
    TAILQ_INIT(&map->order);
    return map;
}

void map_destroy(struct map *map, void (*release)(void *value))
{
    if (!map)
        return;
    /* The map stays whole until the last release, which may look into it. */
    if (release)
        MAP_EACH (void, value, map)
            release(value);
    for (struct entry *entry = TAILQ_FIRST(&map->order), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        free(entry);
    }
    free(map);
}

void *map_get(const struct map *map, const char *key)
{
    const struct entry *entry = find(map, key);
    return entry ? entry->value : NULL;
}

void map_put(struct map *map, const char *key, void *value)
{
    if (!map || !key)
        return;
    size_t size = strlen(key) + 1;
    struct entry *entry = memory_require(malloc(sizeof *entry + size));
    entry->hash = hash_of(key);
    entry->value = value;
    memcpy(entry->key, key, size);
    struct entry *present = RB_INSERT(entry_tree, &map->tree, entry);
    if (present) {
        present->value = value;
        free(entry);
        return;
    }
    TAILQ_INSERT_TAIL(&map->order, entry, link);
    map->size++;
}

void *map_remove(struct map *map, const char *key)
{
    struct entry *entry = find(map, key);
    if (!entry)
        return NULL;
    void *value = entry->value;
    RB_REMOVE(entry_tree, &map->tree, entry);
    TAILQ_REMOVE(&map->order, entry, link);
    map->size--;
    free(entry);
    return value;
}

size_t map_size(const struct map *map)
{
    return map ? map->size : 0;
}

struct map_cursor map_begin(const struct map *map)
{
    return (struct map_cursor){.next = map ? TAILQ_FIRST(&map->order) : NULL};
}

void *map_next(struct map_cursor *cursor)
{
    const struct entry *entry = cursor->next;
    if (!entry)
        return NULL;
    cursor->next = TAILQ_NEXT(entry, link);
    cursor->key = entry->key;
    return entry->value;
}
