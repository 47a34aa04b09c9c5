/* Three doubts about the outcome that an operator gives a mirror. It does no I/O. Times are
 * monotonic.
 *
 * A program dies of a bad GPU at once, but its kubelet takes up to 10 s to say that the GPU is bad.
 * So such a failure is held back for that long, in case the hardware is to blame.
 *
 * A program that is evicted may save its work and exit with 0, which some operators take for
 * the job's success.
 *
 * So may one that a shrink dismisses. The manager tells that case by the lack of a pod that has
 * succeeded by itself, so an elastic job's success is held back while the watch of pods may lag. */
#pragma once

#include "adapters/adapter.h"
#include "worker-agent/kubernetes/pod_groups.h"

/* Start from zero. */
struct verdict {
    int64_t held_until;   /* 0 unless an outcome is being held back */
    enum job_state state; /* meanwhile: the mirror's from before it */
    char *status;         /* likewise, as JSON; or NULL */
    int64_t obeyed_at;    /* when a pod was last seen to have exited with 0 on its eviction */
    int64_t dismissed_at; /* or on any other deletion */
    bool has_real_success;
};

void verdict_release(struct verdict *verdict);

/* Call it whenever the pods of a mirror change that is unfinished, or whose outcome is held back.
 */
void verdict_follow_pods(struct verdict *verdict, const struct adapter *adapter,
                         const struct member_list *pods);
/* Call it when the operator says that the job has succeeded. */
bool verdict_doubts_success(const struct verdict *verdict);

/* The job had this state and status, and has now failed. */
void verdict_hold_failure(struct verdict *verdict, const struct member_list *pods,
                          enum job_state state, const char *status);
/* True while there is a pod with devices whose failure nothing explains. */
bool verdict_awaits_hardware(const struct member_list *pods);
/* The same for an elastic job that has now succeeded. */
void verdict_hold_success(struct verdict *verdict, const struct adapter *adapter,
                          const struct member_list *pods, enum job_state state, const char *status);
/* True while its ranks all seem to go on, and none has been seen to exit with 0. */
bool verdict_awaits_exit(const struct verdict *verdict, const struct adapter *adapter,
                         const struct member_list *pods);
void verdict_let_go(struct verdict *verdict);
