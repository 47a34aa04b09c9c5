/* The agent's side of one pod: it starts the supervisor at most once, and follows its state. */
#pragma once

#include "worker-agent/backend/ending.h"
#include "worker-agent/process/attempt_record.h"
#include "worker-agent/process/machine.h"

struct local_pod;

struct local_pod_owner {
    struct event_base *loop;
    struct machine *machine;
    const struct kept_order *order; /* its copies are read at the launch */
    bool doubted; /* the folder may be out of date, so a missing end proves nothing */
    void *context;
    /* The pod's report may have changed. It must only take a note. */
    void (*changed)(void *context);
};

/* Makes the folder of a pod that has yet to be launched. */
int local_pod_write(const char *folder, const json_t *manifest, struct error *error);

/* Picks up the pod in that folder, wherever in its life it is. */
struct local_pod *local_pod_open(const struct local_pod_owner *owner, const char *folder,
                                 struct error *error);
/* Leaves its processes and its folder as they are. Takes a `struct local_pod *`. */
void local_pod_close(void *value);

/* True if it has never run, and may. */
bool local_pod_needs_launch(const struct local_pod *pod);
/* Returns false if the pod must wait for the worker. It fails only for a fault of its own. The
 * supervisor shares `port_hold` (see port.h), which may be negative. */
bool local_pod_launch(struct local_pod *pod, int port_hold);
/* Ends the pod, with its grace period or what `ending` leaves of that. A repeat can only shorten
 * it.
 */
void local_pod_stop(struct local_pod *pod, const struct ending *ending);
/* Deletes an ended pod's record of its variables, which may hold a Secret's values. */
int local_pod_drop_plan(const struct local_pod *pod, struct error *error);
/* Frees the room that its logs take, even while they are open. */
void local_pod_empty_logs(const struct local_pod *pod);
/* Looks at the folder now, without waiting to hear of a change. */
void local_pod_refresh(struct local_pod *pod);

const char *local_pod_name(const struct local_pod *pod);
/* Its supervisor has started. */
bool local_pod_has_begun(const struct local_pod *pod);
bool local_pod_is_live(const struct local_pod *pod);
/* True if a stop cut it short. */
bool local_pod_was_stopped(const struct local_pod *pod);
/* True if it is not running, and the folder does not say what became of it. */
bool local_pod_end_is_unknown(const struct local_pod *pod);
/* True if it is known to have failed. */
bool local_pod_has_failed(const struct local_pod *pod);
bool local_pod_has_succeeded(const struct local_pod *pod);
/* True from a failure until it is known whether one of its GPUs is to blame. */
bool local_pod_awaits_gpu_check(const struct local_pod *pod);
/* The caller releases it. */
struct pod_status local_pod_report(const struct local_pod *pod);

/* The log of a container, or with NULL of the main one, for the caller to free(). */
char *local_pod_log_path(const struct local_pod *pod, const char *container, struct error *error);
/* Adds to `*mark` a number that changes whenever one of its containers writes. False if a log
 * cannot be seen. */
bool local_pod_mark_logs(const struct local_pod *pod, uint64_t *mark);
/* True if that log will not grow. */
bool local_pod_log_is_complete(const struct local_pod *pod, const char *container);
