/* What the agent asks of a cluster, and how the cluster answers. Orders, nodes and attempt reports
 * have the forms in schema/agent-protocol.md.
 *
 * A backend owns the state, and tells its listener only what changed. The agent reads the state
 * when it is ready to send, so changes coalesce and nothing is held twice. No call blocks. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

struct backend;
struct backend_log;

/* The callbacks only take notes, so a backend may call them at any time, also from within an
 * operation. */
struct backend_listener {
    void *context;
    /* The result of `describe` or `identity` has changed. */
    void (*cluster_changed)(void *context);
    void (*node_changed)(void *context, const char *name);
    void (*attempt_changed)(void *context, const char *id);
};

/* Receives one log. Neither callback is called from within open_log, or after close_log. */
struct backend_log_reader {
    void *context;
    /* Always takes the bytes. False asks for a pause until resume_log. */
    bool (*write)(void *context, const char *bytes, size_t length);
    /* `failure` is NULL at the end of the log. The reader calls close_log later, not in here. */
    void (*end)(void *context, const struct error *failure);
};

struct backend_operations {
    /* Stable for the life of the cluster. NULL until the backend has seen the whole cluster. */
    const char *(*identity)(struct backend *backend);
    /* Calls node_changed and attempt_changed for all that exists, for a new session. */
    void (*announce)(struct backend *backend);

    /* Optional. The manager has said which kinds there are, and they have been registered. If
     * `must_look_again`, identity() is NULL until the backend has seen their mirrors too. */
    void (*follow_kinds)(struct backend *backend, bool must_look_again);

    /* The present state, as new references. NULL for a node or attempt that is not known.
     * `with_origin` asks for the attempt's `origin` member. */
    json_t *(*describe)(struct backend *backend);
    json_t *(*node)(struct backend *backend, const char *name);
    json_t *(*attempt)(struct backend *backend, const char *id, bool with_origin);

    /* Orders, which may be repeated, and may name an attempt that the backend has never seen. Each
     * leads to attempt_changed, as soon as there is something true to report. */
    void (*run)(struct backend *backend, const json_t *order);
    void (*stop)(struct backend *backend, const json_t *order);
    void (*remove)(struct backend *backend, const json_t *order);
    /* The manager has stored that the attempt is absent and quiet, and will not order it run. */
    void (*forget)(struct backend *backend, const char *id);

    struct backend_log *(*open_log)(struct backend *backend, const json_t *order,
                                    struct backend_log_reader reader, struct error *error);
    void (*resume_log)(struct backend_log *log);
    void (*close_log)(struct backend_log *log);

    /* Leaves every job running. */
    void (*destroy)(struct backend *backend);
};

/* The first member of each backend's own structure. The agent sets `listener` before the event loop
 * first runs, and a backend makes no call to it from its create function. */
struct backend {
    const struct backend_operations *operations;
    struct backend_listener listener;
};
