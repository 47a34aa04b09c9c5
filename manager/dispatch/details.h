/* The lookups that questions about a job start with. */
#pragma once

#include "manager/dispatch/record.h"

/* A job that does not exist is ERROR_NOT_FOUND. */
int details_find_origin(struct dispatch *dispatch, const struct resource *resource,
                        const char *namespace, const char *name, struct object *origin,
                        struct error *error);
/* Returns 1 if found, and 0 if the job was never placed. */
int details_find_last_attempt(struct dispatch *dispatch, int64_t job_id,
                              struct attempt_row *attempt, struct error *error);
