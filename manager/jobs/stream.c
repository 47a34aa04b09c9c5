#include "manager/jobs/stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/text.h"

/* A step that is not on disk yet. */
struct pending {
    struct job_step step;
    int64_t commit;
    TAILQ_ENTRY(pending) link;
    char names[];
};

struct stream {
    struct store *store;
    struct stream_subscriber *subscribers;
    size_t count;
    size_t capacity;
    TAILQ_HEAD(pendings, pending) pending;
    int64_t last_commit; /* that succeeded */
};

static void drop_after(struct stream *stream, int64_t commit)
{
    struct pending *pending = TAILQ_LAST(&stream->pending, pendings);
    while (pending && pending->commit > commit) {
        struct pending *earlier = TAILQ_PREV(pending, pendings, link);
        TAILQ_REMOVE(&stream->pending, pending, link);
        free(pending);
        pending = earlier;
    }
}

static void follow_commit(void *context, const struct error *failure)
{
    struct stream *stream = context;
    if (failure)
        drop_after(stream, stream->last_commit);
    else
        stream->last_commit = store_commit_number(stream->store);
}

static void tell_durable(void *context, const struct error *failure)
{
    (void)failure;
    struct stream *stream = context;
    struct pending *pending = TAILQ_FIRST(&stream->pending);
    while (pending && pending->commit <= store_durable_number(stream->store)) {
        for (size_t index = 0; index < stream->count; index++)
            if (stream->subscribers[index].durable)
                stream->subscribers[index].durable(stream->subscribers[index].context,
                                                   &pending->step);
        struct pending *next = TAILQ_NEXT(pending, link);
        TAILQ_REMOVE(&stream->pending, pending, link);
        free(pending);
        pending = next;
    }
}

struct stream *stream_create(struct store *store)
{
    struct stream *stream = memory_allocate(sizeof *stream);
    stream->store = store;
    TAILQ_INIT(&stream->pending);
    store_on_commit(store, follow_commit, stream);
    store_on_durable(store, tell_durable, stream);
    return stream;
}

void stream_destroy(struct stream *stream)
{
    store_forget(stream->store, stream);
    drop_after(stream, -1);
    free(stream->subscribers);
    free(stream);
}

void stream_subscribe(struct stream *stream, struct stream_subscriber subscriber)
{
    stream->subscribers = memory_reserve(stream->subscribers, &stream->capacity, stream->count + 1,
                                         sizeof *stream->subscribers);
    stream->subscribers[stream->count++] = subscriber;
}

void stream_unsubscribe(struct stream *stream, const void *context)
{
    size_t kept = 0;
    for (size_t index = 0; index < stream->count; index++)
        if (stream->subscribers[index].context != context)
            stream->subscribers[kept++] = stream->subscribers[index];
    stream->count = kept;
}

struct job_change stream_change_of_origin(const struct object *origin, const struct job *job)
{
    return (struct job_change){.origin_id = origin->id,
                               .resource = origin->resource,
                               .namespace = object_namespace(origin->body),
                               .name = object_name(origin->body),
                               .job = job,
                               .manifest = origin->body};
}

struct job_change stream_change_of_attempt(const struct attempt *attempt)
{
    const struct attempt_row *row = &attempt->row;
    return (struct job_change){.origin_id = row->origin_id,
                               .resource = resource_by_kind(row->api_version, row->kind),
                               .namespace = row->namespace,
                               .name = row->name,
                               .job = attempt->job,
                               .attempt = attempt};
}

void stream_prepare(struct stream *stream, const struct job_change *change)
{
    for (size_t index = 0; index < stream->count && change->resource; index++)
        if (stream->subscribers[index].prepare)
            stream->subscribers[index].prepare(stream->subscribers[index].context, change->resource,
                                               change->namespace, change->name);
}

static void await_disk(struct stream *stream, const struct job_step *step)
{
    struct pending *pending =
        memory_allocate(sizeof *pending + strlen(step->cluster) + strlen(step->cluster_queue) + 2);
    pending->step = *step;
    pending->commit = store_commit_number(stream->store);
    char *queue = stpcpy(pending->names, step->cluster) + 1;
    stpcpy(queue, step->cluster_queue);
    pending->step.cluster = pending->names;
    pending->step.cluster_queue = queue;
    TAILQ_INSERT_TAIL(&stream->pending, pending, link);
}

int stream_record(struct stream *stream, const struct job_change *change, struct error *error)
{
    for (size_t index = 0; index < stream->count; index++) {
        const struct stream_subscriber *subscriber = &stream->subscribers[index];
        if (subscriber->record && subscriber->record(subscriber->context, change, error) < 0)
            return -1;
    }
    if (change->type == JOB_STEPPED && change->attempt)
        await_disk(stream, &change->step);
    return 0;
}
