/* A map is a jansson object whose members are addresses. That borrows a seeded hash table, which
 * matters because users choose the keys. */
#include "common/base/map.h"

#include <jansson.h>
#include <stdint.h>

static void *address_in(const json_t *entry)
{
    return (void *)(intptr_t)json_integer_value(entry); /* NOLINT(performance-no-int-to-ptr) */
}

struct map *map_create(void)
{
    return (struct map *)json_object();
}

void map_destroy(struct map *map, void (*release)(void *value))
{
    if (release)
        MAP_EACH (void, value, map)
            release(value);
    json_decref((json_t *)map);
}

void *map_get(const struct map *map, const char *key)
{
    return address_in(json_object_get((const json_t *)map, key));
}

void map_put(struct map *map, const char *key, void *value)
{
    json_object_set_new_nocheck((json_t *)map, key, json_integer((intptr_t)value));
}

void *map_remove(struct map *map, const char *key)
{
    void *value = map_get(map, key);
    if (value)
        json_object_del((json_t *)map, key);
    return value;
}

size_t map_size(const struct map *map)
{
    return json_object_size((const json_t *)map);
}

struct map_cursor map_begin(const struct map *map)
{
    return (struct map_cursor){.map = (struct map *)map, .next = json_object_iter((json_t *)map)};
}

void *map_next(struct map_cursor *cursor)
{
    void *current = cursor->next;
    if (!current)
        return NULL;
    cursor->next = json_object_iter_next((json_t *)cursor->map, current);
    cursor->key = json_object_iter_key(current);
    return address_in(json_object_iter_value(current));
}
