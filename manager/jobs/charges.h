/* Changes what a charged attempt holds, without ending it. Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"
#include "manager/jobs/pod_tally.h"

/* Gives back the shares of the pods that it has no more use for: those that have ended and cannot
 * be replaced, and those for which there is no work left. `status` is the mirror's, from the report
 * that brought its pods, or NULL. */
int charges_give_back(struct jobs *jobs, struct attempt *attempt, const struct pod_tally *tally,
                      const json_t *status, struct error *error);

/* Stores a placement for which the scheduler already charges the attempt, and takes it over. The
 * reason and the message are for its owner, and may be NULL. */
int charges_replace(struct jobs *jobs, struct attempt *attempt, struct placement *placement,
                    const char *reason, const char *message, struct error *error);
