/* How a pod is doing. Its supervisor keeps this in a journal in the pod's folder, for the agent. */
#pragma once

#include "common/model/pod_status.h"

#define POD_REASON_BACK_OFF "CrashLoopBackOff" /* while a container waits to restart */
#define POD_REASON_SHORTAGE "WorkerShortage"   /* while the machine lacks the means to start it */

/* It owns all that it points to, and starts from {0}. */
struct pod_state {
    /* Only the phase, restarts, exit code, reason, message, container and runs; and from the agent,
     * `disrupted` and the device problem. The phase becomes Succeeded or Failed only when no
     * process is left. */
    struct pod_status status;
    bool has_outcome;
    enum pod_phase outcome; /* the last phase, known before the last process has gone */
    bool stopped;           /* the agent asked for a stop before there was an outcome */
    bool unknown;           /* the folder is a copy, and how the pod ended is not in it */
    bool gpus_checked;      /* it has failed, and the agent has looked at its GPUs since */
    char **done;            /* the containers that will write no more */
    size_t done_count;
};

void pod_state_release(struct pod_state *state);
/* The form on disk. The first gives a new reference. */
json_t *pod_state_encode(const struct pod_state *state);
struct pod_state pod_state_decode(const json_t *encoded);

/* Either text may be NULL. */
void pod_state_explain(struct pod_state *state, const char *reason, const char *message);
void pod_state_set_exit_code(struct pod_state *state, int64_t exit_code);
void pod_state_mark_done(struct pod_state *state, const char *container);
bool pod_state_is_done(const struct pod_state *state, const char *container);

/* The container waits to start, or to start again. */
void pod_state_wait(struct pod_state *state, const char *container, const char *reason);
void pod_state_start_run(struct pod_state *state, const char *container, int64_t restarts,
                         int64_t now);
void pod_state_end_run(struct pod_state *state, const char *container, int64_t exit_code,
                       int64_t now);
/* For a pod that has ended: ends each container of `pod` that the state leaves running, with the
 * pod's exit code. That is all of them if it has no runs, as when its supervisor kept none. */
void pod_state_close_runs(struct pod_state *state, const struct pod_status *pod, int64_t now);

/* Puts what the state says into a report that was made from the pod's manifest. */
void pod_state_report(const struct pod_state *state, struct pod_status *report);
