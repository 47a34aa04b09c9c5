/* A job in one line, for lists of many kinds at once. */
#pragma once

#include "manager/jobs/jobs.h"

/* A stored job as an item of `jobsummaries` in docs/api.md. New reference. */
json_t *summary_of_job(struct jobs *jobs, int64_t id, const json_t *job, struct error *error);
