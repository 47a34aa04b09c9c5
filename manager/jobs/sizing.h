/* Works out a job's shape from its manifest and from the stored objects that bear on it. */
#pragma once

#include "common/model/shape.h"
#include "manager/jobs/jobs.h"

/* Start from `SCOPED(sizing_release) struct sizing sizing = {0};`. */
struct sizing {
    struct shape shape;
    struct stated_times times; /* which are no part of the shape */
    /* Why the job cannot be sized, in which case its demand is empty; or NULL. */
    char *gate;
    struct error fault; /* the same, while there is a gate */
};

/* It fails only if the store does. */
int sizing_work_out(struct jobs *jobs, const json_t *manifest, struct sizing *sizing,
                    struct error *error);
void sizing_release(struct sizing *sizing);
/* For the job's next attempt. */
struct run_terms sizing_run_terms(const struct sizing *sizing, int64_t time_used);

/* The stored objects that bear on the job, for the adapters. New reference. */
json_t *sizing_related_objects(struct jobs *jobs, const json_t *manifest, struct error *error);

/* The rest is for this folder. */

/* True if a change to such an object can change a job's demand. */
bool sizing_depends_on(const json_t *object);
/* Gives an open job the shape, the times and the gate. Returns 1 if any is new, and then the caller
 * saves the job. */
int sizing_apply(struct job *job, const struct sizing *sizing, struct error *error);
/* Sizes the job again, and saves it and returns 1 if that changes it. */
int sizing_refresh(struct jobs *jobs, struct job *job, const json_t *manifest, struct error *error);
