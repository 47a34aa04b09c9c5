/* Elastic attempts: on what terms the scheduler may resize one, and what follows when it does.
 * Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"
#include "manager/jobs/pod_tally.h"

/* Tells the scheduler the terms for a charged attempt as it now is. Call it whenever the attempt
 * has changed or been charged afresh. It does nothing for one that is not elastic. */
int resizing_offer(struct scheduler *scheduler, const struct attempt *attempt, struct error *error);

/* When a shrink that its agent has not confirmed is taken to be refused, so that only an eviction
 * can free the attempt's room. CLOCK_NEVER if there is no such shrink. */
int64_t resizing_refusal_time(const struct attempt_row *attempt);

/* Takes in the generation that the attempt's agent reports. Returns whether the row has changed. */
bool resizing_confirm(struct attempt_row *attempt, int64_t generation);

/* The Training Operator takes any worker's success for an elastic job's, even that of one which a
 * shrink has dismissed. True if a report of success looks like that. Call it before the report is
 * taken in. */
bool resizing_is_false_success(const struct attempt_row *attempt,
                               const struct attempt_report *report);

/* A restored manager may know of fewer resizes than the agent has carried out. The attempt is then
 * brought back to the size for which it is charged. */
int resizing_catch_up(struct jobs *jobs, struct attempt *attempt, int64_t generation,
                      const struct pod_tally *tally, struct error *error);

/* Stores the scheduler's decision, and takes over the placement. */
int resizing_apply(struct jobs *jobs, struct attempt *attempt, struct placement *placement,
                   const char *message, struct error *error);
