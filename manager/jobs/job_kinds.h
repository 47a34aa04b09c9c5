/* Keeps the adapters and the resource table in step with the stored JobKinds. */
#pragma once

#include "manager/jobs/jobs.h"

bool job_kinds_cover(const struct resource *resource);
/* The name and spec of each that is registered now. New reference. */
json_t *job_kinds_list(void);
/* Call before any job is read, and after each write of a JobKind. */
int job_kinds_load(struct objects *objects, struct error *error);

/* The rest is for this folder. */

/* Refuses a write of a JobKind after which its jobs could not be read, or charged, as they were. */
int job_kinds_check(struct jobs *jobs, const struct write *write, struct error *error);
