#include "manager/clusters/outbox.h"

#include <stdlib.h>
#include <sys/queue.h>

/* The lines that wait for one commit. */
struct batch {
    int64_t commit;
    struct buffer lines;
    TAILQ_ENTRY(batch) link;
};

struct outbox {
    struct store *store;
    const struct cluster_fence *fence;
    struct http_request *stream;
    TAILQ_HEAD(batches, batch) batches;
};

struct outbox *outbox_create(struct store *store, const struct cluster_fence *fence)
{
    struct outbox *outbox = memory_allocate(sizeof *outbox);
    outbox->store = store;
    outbox->fence = fence;
    TAILQ_INIT(&outbox->batches);
    return outbox;
}

/* Gives the next. */
static struct batch *drop_batch(struct outbox *outbox, struct batch *batch)
{
    struct batch *next = TAILQ_NEXT(batch, link);
    TAILQ_REMOVE(&outbox->batches, batch, link);
    buffer_release(&batch->lines);
    free(batch);
    return next;
}

void outbox_destroy(struct outbox *outbox)
{
    for (struct batch *batch = TAILQ_FIRST(&outbox->batches); batch;)
        batch = drop_batch(outbox, batch);
    free(outbox);
}

static struct buffer *present_lines(struct outbox *outbox)
{
    int64_t commit = store_commit_number(outbox->store);
    struct batch *batch = TAILQ_LAST(&outbox->batches, batches);
    if (!batch || batch->commit != commit) {
        batch = memory_allocate(sizeof *batch);
        batch->commit = commit;
        TAILQ_INSERT_TAIL(&outbox->batches, batch, link);
    }
    return &batch->lines;
}

void outbox_add(struct outbox *outbox, const struct order *order)
{
    order_encode(order, present_lines(outbox));
    outbox_flush(outbox);
}

void outbox_add_line(struct outbox *outbox, const char *line)
{
    buffer_format(present_lines(outbox), "%s\n", line);
    outbox_flush(outbox);
}

void outbox_set_stream(struct outbox *outbox, struct http_request *stream)
{
    outbox->stream = stream;
    outbox_flush(outbox);
}

void outbox_flush(struct outbox *outbox)
{
    struct batch *batch = outbox->stream ? TAILQ_FIRST(&outbox->batches) : NULL;
    if (batch && outbox->fence->may_order && !outbox->fence->may_order(outbox->fence->context))
        return;
    while (batch && batch->commit <= store_durable_number(outbox->store)) {
        http_stream_write(outbox->stream, batch->lines.bytes, batch->lines.length);
        batch = drop_batch(outbox, batch);
    }
}

size_t outbox_backlog(const struct outbox *outbox)
{
    size_t bytes = outbox->stream ? http_stream_backlog(outbox->stream) : 0;
    const struct batch *batch;
    TAILQ_FOREACH (batch, &outbox->batches, link)
        bytes += batch->lines.length;
    return bytes;
}

int64_t outbox_last_commit(const struct outbox *outbox)
{
    const struct batch *batch = TAILQ_LAST(&outbox->batches, batches);
    return batch ? batch->commit : 0;
}
