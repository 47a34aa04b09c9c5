/* Keeps the manager's picture of a backend current. It notes what changed, and sends the present
 * state of those things in batches, one request at a time. */
#pragma once

#include "common/kube/kube_client.h"
#include "worker-agent/backend/backend.h"

struct reporter;

struct reporter_callbacks {
    void *context;
    /* The manager has stored the whole state. Once for each session. */
    void (*synced)(void *context);
    /* A report failed. The callback must call reporter_close(). */
    void (*failed)(void *context, const struct error *failure);
};

struct reporter *reporter_create(struct event_base *loop, struct backend *backend,
                                 struct reporter_callbacks callbacks);
void reporter_destroy(struct reporter *reporter);

/* Starts reporting to a session, with all that the backend has. A manager that takes briefs gets
 * only those attempts in whole that it asks for. `client` is borrowed until reporter_close(), which
 * does nothing if no session is open. */
void reporter_open(struct reporter *reporter, struct kube_client *client, const char *session_path,
                   bool takes_briefs);
void reporter_close(struct reporter *reporter);

/* Call these also while no session is open. */
void reporter_note_cluster(struct reporter *reporter);
void reporter_note_node(struct reporter *reporter, const char *name);
void reporter_note_attempt(struct reporter *reporter, const char *id);

/* For each order to run, stop or remove. After an order to remove it, the backend is told to forget
 * it once the manager has stored that it is gone. */
void reporter_note_order(struct reporter *reporter, const struct order *order);
