/* Deletions that the manager carries out by itself, a bounded number at a time. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/objects/internal.h"
#include "manager/store/object_table.h"

enum {
    BATCH = 256
};

static int delete_object(struct objects *objects, const struct resource *resource,
                         const char *namespace, const char *name, struct error *error)
{
    struct write_request request = {
        .verb = WRITE_DELETE, .resource = resource, .namespace = namespace, .name = name};
    json_auto_t *deleted = objects_write(objects, &request, NULL, error);
    return deleted ? 0 : -1;
}

static bool take_row(void *rows, const struct object_row *row)
{
    json_array_append_new(rows, json_pack("[sss]", row->resource, row->namespace, row->name));
    return json_array_size(rows) < BATCH;
}

/* Returns how many it found. One may have gone with a namespace that came before it. */
static int delete_batch(struct objects *objects, const struct object_filter *filter,
                        struct error *error)
{
    json_auto_t *rows = json_array();
    if (object_table_scan(objects->store, filter, take_row, rows, error) < 0)
        return -1;
    TREE_EACH_ITEM (row, rows)
        if (delete_object(objects, resource_by_key(tree_as_string(json_array_get(row, 0))),
                          tree_as_string(json_array_get(row, 1)),
                          tree_as_string(json_array_get(row, 2)), error) < 0 &&
            error->kind != ERROR_NOT_FOUND)
            return -1;
    return (int)json_array_size(rows);
}

/* Queues go first, so that no job is placed in the room that another has left. What jobs refer to
 * goes after them, so that none needs to be looked at again. */
static int turn_of(const struct resource *resource)
{
    if (text_equal(resource->kind, "LocalQueue"))
        return 0;
    return resource->adapter ? 1 : 2;
}

int expiry_empty_namespace(struct objects *objects, const char *namespace, struct error *error)
{
    int deleted = 0;
    for (int turn = 0; turn <= 2; turn++)
        for (size_t index = 0; index < resource_count(); index++) {
            const struct resource *resource = resource_at(index);
            if (!resource->namespaced || turn_of(resource) != turn)
                continue;
            struct object_filter filter = {.resource = resource->key, .namespace = namespace};
            int count = delete_batch(objects, &filter, error);
            if (count < 0)
                return -1;
            deleted += count;
            if (deleted >= BATCH)
                return 1;
        }
    return 0;
}

void objects_set_retention(struct objects *objects, const struct retention *retention)
{
    objects->retention = *retention;
    objects->next_expiry = 0;
    feed_set_limit(objects->feed, retention->watch_bytes);
}

void expiry_note(struct objects *objects, int64_t instant, int64_t delay)
{
    if (delay < objects->next_expiry - instant)
        objects->next_expiry = instant + delay;
}

int objects_set_expiry(struct objects *objects, int64_t id, int64_t instant, struct error *error)
{
    expiry_note(objects, instant, 0);
    return object_table_set_expiry(objects->store, id, instant, error);
}

int objects_set_finished(struct objects *objects, int64_t id, int64_t instant, struct error *error)
{
    expiry_note(objects, instant, objects->retention.finished_jobs);
    return object_table_set_ended(objects->store, id, instant, error);
}

static int apply_retention(struct objects *objects, bool events, int64_t now, struct error *error)
{
    int64_t period = events ? objects->retention.events : objects->retention.finished_jobs;
    struct object_filter filter = {.ended_by = now - period, .events = events};
    int64_t oldest = CLOCK_NEVER;
    if ((period < now && delete_batch(objects, &filter, error) < 0) ||
        object_table_first_ended(objects->store, events, &oldest, error) < 0)
        return -1;
    expiry_note(objects, oldest, period);
    return 0;
}

int objects_expire(struct objects *objects, int64_t now, struct error *error)
{
    if (now < objects->next_expiry)
        return 0;
    if (delete_batch(objects, &(struct object_filter){.expired_by = now}, error) < 0 ||
        object_table_first_expiry(objects->store, &objects->next_expiry, error) < 0 ||
        apply_retention(objects, false, now, error) < 0)
        return -1;
    return apply_retention(objects, true, now, error);
}

int64_t objects_next_expiry(const struct objects *objects)
{
    return objects->next_expiry;
}
