/* Keeps requests that arrive together from making one turn of the event loop long.
 *
 * A turn serves requests as they arrive until it has spent a small budget. Further ones wait in
 * lanes, which are served in order and take turns as chores. So a lone request waits for nothing,
 * and a flood delays only its own lane. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/chores.h"
#include "common/base/error.h"

enum {
    REQUEST_QUEUE_TURN_REQUESTS = 64, /* the most that a turn serves as they arrive */
};

struct request_queue;

/* `refusal` is NULL unless the queue is being destroyed. */
typedef void request_queue_callback(void *context, const struct error *refusal);

struct request_queue *request_queue_create(struct event_base *loop, struct chores *chores);
/* Refuses the requests that wait. */
void request_queue_destroy(struct request_queue *queue);

/* Each user has a lane for reads and one for writes, so that neither waits behind the other. */
struct request_lane {
    const char *user;
    bool is_write;
};

/* Has every write wait, and with `reads_too` every read, until the release or for `limit`. */
void request_queue_hold(struct request_queue *queue, bool reads_too, int64_t limit);
/* It does nothing if nothing is held. */
void request_queue_release(struct request_queue *queue);

/* True if a request may be served at once. The caller then does so, and calls the second. */
bool request_queue_begin(struct request_queue *queue, struct request_lane lane);
void request_queue_end(struct request_queue *queue);

/* Calls back once, in the request's turn. `bytes` is the size of its body; a user who has too many
 * of those waiting gets ERROR_THROTTLED. */
int request_queue_add(struct request_queue *queue, struct request_lane lane, size_t bytes,
                      request_queue_callback *serve, void *context, struct error *error);
