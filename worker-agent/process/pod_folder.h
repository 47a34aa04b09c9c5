/* What the agent and a pod's supervisor share: one folder, and the descriptors passed at its start.
 *
 * The agent takes the lock and hands it to the supervisor, so a free lock proves that none runs or
 * is about to. The supervisor writes the state durably before it starts a container, so a free lock
 * and no state prove that the pod never ran. Only then is a supervisor started. Neither proof
 * holds in a folder that has been copied or restored; see census.h and journal.h. */
#pragma once

#include <stdint.h>

#define POD_MANIFEST "pod.json" /* the v1 Pod that the adapter asked for, and `createdAt` */
#define POD_PLAN "plan.json"    /* see plan.h */
#define POD_LOCK "lock"
#define POD_CONTROL                                                                                \
    "control"               /* a FIFO of requests to stop the pod; see struct pod_stop_request     \
                             */
#define POD_EVENTS "events" /* a FIFO: a byte for each new state; it ends with the supervisor */
#define POD_ERRORS "supervisor.err"
#define POD_WORK "work"        /* the default working directory */
#define POD_LOG_SUFFIX ".log"  /* after a container's name; see log_file.h */
#define POD_STATE "state.json" /* a journal; see pod_state.h */

/* Asks a supervisor to check its folder; see homecoming.h. Any other process ignores it. */
#define POD_HOMECOMING_SIGNAL SIGURG

/* In every container's environment: "MARKER/NAME/", by which its processes are found. */
#define POD_MARKER_VARIABLE "FERRY_CONTAINER_ID"

/* Written whole. The limit counts from when the pod began to end, so a repeat changes nothing. An
 * earlier release's agent writes one byte instead, and its supervisor heeds no limit. */
struct pod_stop_request {
    int64_t grace_limit; /* or CLOCK_NEVER */
};

enum {
    POD_LOCK_DESCRIPTOR = 3,
    POD_CONTROL_DESCRIPTOR,
    POD_EVENTS_DESCRIPTOR,
    POD_PORT_DESCRIPTOR, /* see port.h */
    POD_DESCRIPTOR_END
};
