/* A job in one line, for lists of many kinds at once. */
#pragma once

#include "manager/dispatch/dispatch.h"

/* A stored job as an item of `jobsummaries` in docs/api.md. New reference. */
json_t *dispatch_summarize_job(struct dispatch *dispatch, const json_t *job, struct error *error);
