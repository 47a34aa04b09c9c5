/* Keeps an origin true to its job: its status, `suspend` and Ferry's annotations. */
#pragma once

#include "manager/jobs/jobs.h"

/* When a finished origin asks to be deleted, on the steady clock, or CLOCK_NEVER. */
int64_t origin_status_expiry(const struct object *origin);

/* For this folder. Updates the outline, and stores it if that changes it. */
int origin_status_write(struct jobs *jobs, const struct job_change *change, struct object *outline,
                        struct error *error);
/* Why the job is in its state, for the caller to free(). It may be "". */
char *origin_status_describe(const struct job_change *change);
/* True if the job's attempt succeeded or failed by itself. */
bool origin_status_has_outcome(const struct job_change *change);
