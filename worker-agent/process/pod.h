/* The agent's side of one pod: it starts the supervisor at most once, and follows its state. */
#pragma once

#include "worker-agent/process/machine.h"

struct pod;

struct pod_owner {
    struct event_base *loop;
    struct machine *machine;
    void *context;
    /* The pod's report may have changed. It must only take a note. */
    void (*changed)(void *context);
};

/* Makes the folder of a pod that has yet to be launched. */
int pod_write(const char *folder, const json_t *manifest, struct error *error);

/* Picks up the pod in that folder, wherever in its life it is. */
struct pod *pod_open(const struct pod_owner *owner, const char *folder, struct error *error);
/* Leaves its processes and its folder as they are. Takes a `struct pod *`. */
void pod_close(void *value);

/* True if it has never run, and may. */
bool pod_needs_launch(const struct pod *pod);
/* Returns false if the pod must wait for GPUs. If it cannot be started, it fails. The supervisor
 * shares `port_hold` (see port.h), which may be negative. */
bool pod_launch(struct pod *pod, int port_hold);
/* Ends the pod, with its grace period. May be repeated. */
void pod_stop(struct pod *pod);
/* Looks at the folder now, without waiting to hear of a change. */
void pod_refresh(struct pod *pod);

const char *pod_name(const struct pod *pod);
bool pod_is_live(const struct pod *pod);
/* True if a stop cut it short. */
bool pod_was_stopped(const struct pod *pod);
/* As in the agent protocol. New reference. */
json_t *pod_report(const struct pod *pod);

/* The log of a container, or with "" of the main one, for the caller to free(). */
char *pod_log_path(const struct pod *pod, const char *container, struct error *error);
/* True if that log will not grow. */
bool pod_log_is_complete(const struct pod *pod, const char *container);
