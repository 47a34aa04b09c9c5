/* What the scheduler expects of an origin's job: when it starts, and how long it runs. Asking
 * writes nothing. */
#pragma once

#include "manager/jobs/jobs.h"
#include "manager/scheduler/start_estimates.h"

extern const struct start_estimate expectations_while_held;

/* As scheduler_look_ahead(), which see. */
bool expectations_prepare(struct jobs *jobs);

/* False unless the job is Pending or Held. */
bool expectations_start(struct jobs *jobs, int64_t origin_id, struct start_estimate *estimate);
/* For a job that has not been submitted. */
struct start_estimate expectations_start_of_shape(struct jobs *jobs, const struct shape *shape,
                                                  struct run_terms run);
/* Of the job's next attempt. It is RUN_UNKNOWN unless the job is Pending. */
struct run_time expectations_run_time(struct jobs *jobs, int64_t origin_id);
