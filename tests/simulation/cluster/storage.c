#include "tests/simulation/cluster/storage.h"

#include <stdlib.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "tests/simulation/world/world.h"

struct subscription {
    storage_listener *listener;
    void *context;
    struct subscription *next;
};

struct storage {
    struct map *by_plural;
    struct storage_change *history;
    size_t count;
    size_t capacity;
    struct subscription *subscriptions;
    bool by_client;
};

struct storage *storage_create(void)
{
    struct storage *storage = world_allocate(sizeof *storage);
    storage->by_plural = map_create();
    return storage;
}

static void destroy_objects(void *objects)
{
    map_destroy(objects, NULL);
}

void storage_destroy(struct storage *storage)
{
    map_destroy(storage->by_plural, destroy_objects);
    for (size_t index = 0; index < storage->count; index++)
        json_decref((json_t *)storage->history[index].after);
    free(storage->history);
}

void storage_subscribe(struct storage *storage, storage_listener *listener, void *context)
{
    struct subscription *subscription = world_allocate(sizeof *subscription);
    *subscription = (struct subscription){listener, context, storage->subscriptions};
    storage->subscriptions = subscription;
}

void storage_set_by_client(struct storage *storage, bool by_client)
{
    storage->by_client = by_client;
}

const char *storage_name_of(const json_t *object)
{
    return tree_string(object, "metadata", "name");
}

const char *storage_uid_of(const json_t *object)
{
    return tree_string(object, "metadata", "uid");
}

bool storage_is_deleting(const json_t *object)
{
    return tree_get(object, "metadata", "deletionTimestamp") != NULL;
}

struct map *storage_objects(struct storage *storage, const char *plural)
{
    if (!map_get(storage->by_plural, plural))
        map_put(storage->by_plural, plural, map_create());
    return map_get(storage->by_plural, plural);
}

const json_t *storage_get(struct storage *storage, const char *plural, const char *name)
{
    return map_get(storage_objects(storage, plural), name);
}

const json_t *storage_refresh(struct storage *storage, const char *plural, const json_t *known)
{
    const json_t *present = storage_get(storage, plural, storage_name_of(known));
    return text_equal(storage_uid_of(present), storage_uid_of(known)) ? present : NULL;
}

static void record(struct storage *storage, const char *plural, json_t *object, bool is_removal)
{
    const char *name = storage_name_of(object);
    struct storage_change change = {
        plural,         storage_get(storage, plural, name), object, is_removal, storage->by_client,
        world_elapsed()};
    storage->history = memory_reserve(storage->history, &storage->capacity, storage->count + 1,
                                      sizeof *storage->history);
    storage->history[storage->count++] = change;
    tree_set(object, json_sprintf("%zu", storage->count), "metadata", "resourceVersion");
    if (is_removal)
        map_remove(storage_objects(storage, plural), name);
    else
        map_put(storage_objects(storage, plural), name, object);
    for (const struct subscription *next = storage->subscriptions; next; next = next->next)
        next->listener(next->context, &change);
}

const json_t *storage_put(struct storage *storage, const char *plural, json_t *object)
{
    const json_t *before = storage_get(storage, plural, storage_name_of(object));
    if (tree_equal(before, object)) {
        json_decref(object);
        return before;
    }
    if (!before) {
        char uid[CRYPTO_UUID_SIZE];
        crypto_random_uuid(uid);
        tree_set_string(object, uid, "metadata", "uid");
        tree_set_string(object, clock_format(clock_now()).text, "metadata", "creationTimestamp");
    }
    if (!before || !tree_equal(tree_get(before, "spec"), tree_get(object, "spec")))
        tree_set(object, json_integer(tree_integer(before, 0, "metadata", "generation") + 1),
                 "metadata", "generation");
    record(storage, plural, object, false);
    return object;
}

/* It shares all but the top two levels with the original. */
static json_t *next_version(const json_t *object)
{
    json_t *copy = json_copy((json_t *)object);
    tree_set(copy, json_copy(tree_get(object, "metadata")), "metadata");
    return copy;
}

void storage_set_status(struct storage *storage, const char *plural, const json_t *object,
                        json_t *status)
{
    json_t *changed = next_version(object);
    tree_set(changed, status, "status");
    storage_put(storage, plural, changed);
}

void storage_remove(struct storage *storage, const char *plural, const json_t *object)
{
    record(storage, plural, next_version(object), true);
}

int64_t storage_version(const struct storage *storage)
{
    return (int64_t)storage->count;
}

const struct storage_change *storage_change_at(const struct storage *storage, int64_t version)
{
    return &storage->history[version - 1];
}
