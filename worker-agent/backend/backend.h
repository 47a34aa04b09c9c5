/* What the agent asks of a cluster, and how the cluster answers.
 *
 * A backend owns the state, and tells its listener what changed. The agent reads the state when it
 * is ready to send, so changes coalesce and nothing is held twice. It takes what it has not been
 * told of to be as it was, also from one session to the next. No call blocks. */
#pragma once

#include "common/base/error.h"
#include "common/model/order.h"
#include "common/model/report.h"

struct backend;
struct backend_log;

/* The callbacks only take notes, so a backend may call them at any time, also from within an
 * order. Reading its state is no change, and must call none. */
struct backend_listener {
    void *context;
    /* The result of `describe` or `identity` has changed. */
    void (*cluster_changed)(void *context);
    /* These two are also for one that has come or gone. */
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
    /* Calls node_changed and attempt_changed for all that exists, before the first session. */
    void (*announce)(struct backend *backend);

    /* Optional. The manager has said which kinds there are, and they have been registered. If
     * `must_look_again`, identity() is NULL until the backend has seen their mirrors too. */
    void (*follow_kinds)(struct backend *backend, bool must_look_again);

    /* The present state, for the caller to release. For a node or attempt that is not known, the
     * result is false and the report is left as it was. */
    struct cluster_report (*describe)(struct backend *backend);
    bool (*node)(struct backend *backend, const char *name, struct node_report *report);
    bool (*attempt)(struct backend *backend, const char *id, bool with_origin,
                    struct attempt_report *report);
    /* True only if a repeat of the attempt's run order would tell the backend nothing. */
    bool (*holds_run_order)(struct backend *backend, const char *id);

    /* Orders, which may be repeated, and may name an attempt that the backend has never seen. Each
     * leads to attempt_changed, as soon as there is something true to report. A repeat may
     * make the order's `ending` stricter: see ending.h. */
    void (*run)(struct backend *backend, const struct order *order);
    void (*stop)(struct backend *backend, const struct order *order);
    void (*remove)(struct backend *backend, const struct order *order);
    /* Optional, for a backend whose description says that it `resizes`. It does nothing to an
     * attempt that it does not know, that has had this generation or a later one, or that has been
     * told to stop. The attempt's report has the generation once it has been carried out. */
    void (*resize)(struct backend *backend, const struct order *order);
    /* Optional, for a backend whose nodes can be lost. Those of the order's pods that are still on
     * their lost node are taken to be gone, whether the attempt runs or is ending. */
    void (*abandon)(struct backend *backend, const struct order *order);
    /* The manager has stored that the attempt is absent and quiet, and will not order it run. */
    void (*forget)(struct backend *backend, const char *id);

    struct backend_log *(*open_log)(struct backend *backend, const struct order *order,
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
