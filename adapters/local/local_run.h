/* What the operators share when they are played locally; see adapter_local_step(). */
#pragma once

#include "adapters/kind.h"

/* How a step turned out. The message is empty unless the job failed. */
struct local_outcome {
    enum job_state state;
    const char *reason; /* a constant, or NULL for the kind's usual one */
    char message[256];
};

/* Records the first failure, and ignores later ones. */
void local_run_fail(struct local_outcome *outcome, const char *reason, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Adds a pod to those that the step creates, and returns it for the caller to finish. */
json_t *local_run_create_pod(struct adapter_step *step, const json_t *mirror,
                             const json_t *template, const char *name);

void local_run_remove_pod(struct adapter_step *step, const char *name);

/* Adds one to a count in a status. */
void local_run_count(json_t *counts, const char *key);

/* Fails the job if it has run for `seconds`, which is 0 for no limit; otherwise asks to be woken
 * when it has. */
void local_run_check_deadline(struct adapter_step *step, const struct adapter_run *run,
                              int64_t seconds, struct local_outcome *outcome);

/* Whether failed pods may be replaced yet. `failures` counts all so far, under a key of the
 * caller's choice; each new one starts a pause that is twice as long as the last. */
bool local_run_may_retry(struct adapter_step *step, const struct adapter_run *run, const char *key,
                         int64_t failures);

/* Turns the counts that the step arrived at into its status. */
void local_run_report(const struct adapter *adapter, const json_t *mirror,
                      const struct adapter_run *run, const struct local_outcome *outcome,
                      json_t *counts, struct adapter_step *step);
