/* A table from strings to pointers, iterated in order of insertion. It copies the keys and does not
 * own the values, which are never NULL. A lookup, an insertion or a removal takes logarithmic time
 * at worst, whatever the keys. A NULL map stays empty, and a NULL key is never stored or found. */
#pragma once

#include <stddef.h>

struct map;

struct map_cursor {
    void *next;
    const char *key;
};

struct map *map_create(void);
/* Calls `release`, unless that is NULL, on each value. Accepts a NULL map. */
void map_destroy(struct map *map, void (*release)(void *value));

void *map_get(const struct map *map, const char *key);
/* A key that is already there keeps its place in the order. */
void map_put(struct map *map, const char *key, void *value);
/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, const char *key);
size_t map_size(const struct map *map);

/* MAP_EACH (struct node, node, nodes) { ... }
 * The body may remove the current entry, but no other. Its key is `node_cursor.key`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators */
#define MAP_EACH(type, value, map)                                                                 \
    for (struct map_cursor value##_cursor = map_begin(map); value##_cursor.next;                   \
         value##_cursor.next = NULL)                                                               \
        for (type * value; (value = map_next(&value##_cursor));)
/* NOLINTEND(bugprone-macro-parentheses) */

struct map_cursor map_begin(const struct map *map);
/* The next value, or NULL at the end. */
void *map_next(struct map_cursor *cursor);
