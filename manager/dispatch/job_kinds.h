/* Keeps the adapters, the resource table and the agents in step with the stored JobKinds. */
#pragma once

#include "manager/dispatch/state.h"

bool job_kinds_cover(const struct resource *resource);

/* Call before any job is read, and after each write of a JobKind. */
int job_kinds_load(struct dispatch *dispatch, struct error *error);

/* Refuses a write of a JobKind after which its jobs could not be read, or charged, as they were. */
int job_kinds_check(struct dispatch *dispatch, const struct write *write, struct error *error);
