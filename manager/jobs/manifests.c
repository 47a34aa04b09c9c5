#include "manager/jobs/manifests.h"

#include <stdlib.h>

enum {
    MOST_AT_HAND = 64
};

struct manifests {
    struct store *store;
    struct objects *objects;
    struct stream *stream;
    struct object at_hand[MOST_AT_HAND]; /* some are {0} */
    size_t count;
};

static void forget_all(void *context, const struct error *failure)
{
    (void)failure;
    struct manifests *manifests = context;
    while (manifests->count > 0)
        object_release(&manifests->at_hand[--manifests->count]);
}

static struct object *find_at_hand(struct manifests *manifests, int64_t origin_id)
{
    for (size_t index = 0; index < manifests->count; index++)
        if (manifests->at_hand[index].id == origin_id)
            return &manifests->at_hand[index];
    return NULL;
}

static int follow_change(void *context, const struct job_change *change, struct error *error)
{
    (void)error;
    struct manifests *manifests = context;
    struct object *outdated = find_at_hand(manifests, change->origin_id);
    if (outdated)
        object_release(outdated);
    if (change->type == JOB_ADDED && manifests->count < MOST_AT_HAND)
        manifests->at_hand[manifests->count++] = (struct object){
            change->origin_id, change->resource, json_incref((json_t *)change->manifest)};
    return 0;
}

int manifests_read(struct manifests *manifests, int64_t origin_id, struct object *origin,
                   struct error *error)
{
    const struct object *at_hand = find_at_hand(manifests, origin_id);
    if (at_hand) {
        object_release(origin);
        *origin = (struct object){origin_id, at_hand->resource, json_incref(at_hand->body)};
        return 0;
    }
    int found = objects_find_id(manifests->objects, origin_id, origin, error);
    if (found == 0)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: job %lld has no manifest",
                         (long long)origin_id);
    return found < 0 ? -1 : 0;
}

struct manifests *manifests_create(struct store *store, struct objects *objects,
                                   struct stream *stream)
{
    struct manifests *manifests = memory_allocate(sizeof *manifests);
    *manifests = (struct manifests){store, objects, .stream = stream};
    stream_subscribe(stream, (struct stream_subscriber){manifests, .record = follow_change});
    store_on_commit(store, forget_all, manifests);
    return manifests;
}

void manifests_destroy(struct manifests *manifests)
{
    stream_unsubscribe(manifests->stream, manifests);
    store_forget(manifests->store, manifests);
    forget_all(manifests, NULL);
    free(manifests);
}
