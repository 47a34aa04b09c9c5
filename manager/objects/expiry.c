/* Deletions that the manager carries out by itself, a bounded number at a time. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/objects/internal.h"
#include "manager/store/object_table.h"

/* A batch is bounded by the bytes that it deletes, and the smallest object counts as a kibibyte. */
enum {
    BATCH_BYTES = 256 * 1024,
    LEAST_BYTES = 1024,
    STEP_BYTES = BATCH_BYTES / 4
};

struct doomed {
    int64_t id;
    const struct resource *resource;
    char *text;
};

struct batch {
    struct doomed *items;
    size_t count;
    size_t capacity;
    int64_t *bytes_left;
};

static void release_batch(struct batch *batch)
{
    for (size_t index = 0; index < batch->count; index++)
        free(batch->items[index].text);
    free(batch->items);
}

static bool take_row(void *context, const struct object_row *row)
{
    struct batch *batch = context;
    batch->items =
        memory_reserve(batch->items, &batch->capacity, batch->count + 1, sizeof *batch->items);
    batch->items[batch->count++] = (struct doomed){row->id, resource_by_key(row->resource),
                                                   text_copy_part(row->text, row->length)};
    *batch->bytes_left -= row->length > LEAST_BYTES ? (int64_t)row->length : LEAST_BYTES;
    return *batch->bytes_left > 0;
}

/* One may have gone with a namespace that came before it. */
static int delete_batch(struct objects *objects, const struct object_filter *filter,
                        int64_t *bytes_left, struct error *error)
{
    SCOPED(release_batch) struct batch batch = {0};
    batch.bytes_left = bytes_left;
    if (object_table_scan(objects->store, filter, take_row, &batch, error) < 0)
        return -1;
    for (size_t index = 0; index < batch.count; index++) {
        const struct doomed *doomed = &batch.items[index];
        int exists = objects_exists(objects, doomed->id, error);
        if (exists < 0 || (exists && write_delete_stored(objects, doomed->id, doomed->resource,
                                                         doomed->text, error) < 0))
            return -1;
    }
    return 0;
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
    int64_t bytes_left = BATCH_BYTES;
    for (int turn = 0; turn <= 2; turn++)
        for (size_t index = 0; index < resource_count(); index++) {
            const struct resource *resource = resource_at(index);
            if (!resource->namespaced || turn_of(resource) != turn)
                continue;
            struct object_filter filter = {.resource = resource->key, .namespace = namespace};
            if (delete_batch(objects, &filter, &bytes_left, error) < 0)
                return -1;
            if (bytes_left <= 0)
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
    if ((period < now && delete_batch(objects, &filter, &(int64_t){STEP_BYTES}, error) < 0) ||
        object_table_first_ended(objects->store, events, &oldest, error) < 0)
        return -1;
    expiry_note(objects, oldest, period);
    return 0;
}

int objects_expire(struct objects *objects, int64_t now, struct error *error)
{
    if (now < objects->next_expiry)
        return 0;
    if (delete_batch(objects, &(struct object_filter){.expired_by = now}, &(int64_t){STEP_BYTES},
                     error) < 0 ||
        object_table_first_expiry(objects->store, &objects->next_expiry, error) < 0 ||
        apply_retention(objects, false, now, error) < 0)
        return -1;
    return apply_retention(objects, true, now, error);
}

int64_t objects_next_expiry(const struct objects *objects)
{
    return objects->next_expiry;
}
