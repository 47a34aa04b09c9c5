/* A session's orders on their way out. Each line waits until all that had been written when it was
 * added is on disk, and then goes into the agent's stream. */
#pragma once

#include "common/model/order.h"
#include "manager/clusters/clusters.h"

struct outbox;

/* The fence is borrowed. */
struct outbox *outbox_create(struct store *store, const struct cluster_fence *fence);
void outbox_destroy(struct outbox *outbox);

void outbox_add(struct outbox *outbox, const struct order *order);
/* JSON, with no newline. */
void outbox_add_line(struct outbox *outbox, const char *line);

/* Lines wait until there is a stream, which is borrowed. */
void outbox_set_stream(struct outbox *outbox, struct http_request *stream);
/* Sends the lines that may leave. */
void outbox_flush(struct outbox *outbox);
/* The bytes that the agent has yet to read, whether or not they may leave. */
size_t outbox_backlog(const struct outbox *outbox);
/* The commit that the newest waiting line depends on, or 0. */
int64_t outbox_last_commit(const struct outbox *outbox);
