/* Reads a session's orders, a few in each turn of the loop. While some wait it reads no more from
 * the connection, so the manager sends no faster than they are carried out. */
#pragma once

#include "common/kube/kube_client.h"

struct order_stream;

/* Only `ended` may destroy the stream. */
struct order_stream_callbacks {
    void *context;
    void (*opened)(void *context);
    /* One line, which is borrowed. */
    void (*received)(void *context, const json_t *message);
    /* The last callback. Orders that still wait are dropped, and the next session repeats them. */
    void (*ended)(void *context, const char *why);
};

/* Borrows the client. The stream ends once nothing has come for `silence`. */
struct order_stream *order_stream_open(struct kube_client *client, const char *session_path,
                                       int64_t silence, struct order_stream_callbacks callbacks);
/* Accepts NULL. */
void order_stream_destroy(struct order_stream *stream);
