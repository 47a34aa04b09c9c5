/* Carries out the scheduler's decisions. Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"

/* A duty (see rounds.h), whose context is the jobs. */
int placing_decide(void *context, int64_t *again, struct error *error);

/* Start from `SCOPED(placing_release) struct placing placing = {jobs, ..};`. */
struct placing {
    struct jobs *jobs;
    const char *id;
    int64_t number;
    bool adopted; /* the mirror exists, so no order to create it may be given */
    /* It owns these two until an attempt does. The scheduler is already counting the placement. */
    struct placement placement;
    struct scheduler_attempt *charge;
};

void placing_release(struct placing *placing);
/* Gives a waiting job an attempt. If no mirror can be made, the job goes on waiting with the
 * reason.
 */
int placing_begin(struct placing *placing, struct job *job, const struct object *origin,
                  struct error *error);

/* The start of the row of an attempt that is being made, adopted or inherited. */
struct attempt_row placing_attempt_row(const char *id, const struct object *origin, int64_t number,
                                       const char *cluster);
/* Stores a run order for an attempt that is never to be created again. `job` may be NULL. */
int placing_remake_payload(struct jobs *jobs, const struct job *job, const struct object *origin,
                           const struct attempt_row *attempt, struct error *error);
