/* When waiting jobs should start. This is part of the scheduler's interface. Nothing here changes a
 * decision, and nothing is worked out until someone asks. */
#pragma once

#include "common/model/start_estimate.h"
#include "manager/scheduler/scheduler.h"

/* Does a slice of the work of playing the queues forward, and is true once estimates are as fresh
 * as they will get: call it until then. Work that was long is not repeated at once, so that it
 * takes a small share of the time however often it is asked for. */
bool scheduler_look_ahead(struct scheduler *scheduler, int64_t now);

/* From the last look ahead that was finished, so it is cheap enough for every row of a list. The
 * first estimate that a job gets is compared with its real start, which corrects later ones. */
struct start_estimate scheduler_estimate_job(struct scheduler *scheduler,
                                             const struct scheduler_job *job, int64_t now);
/* For a new job of this shape. It looks ahead by itself, for a few slices at most. */
struct start_estimate scheduler_estimate_shape(struct scheduler *scheduler,
                                               const struct shape *shape, struct run_terms run,
                                               int64_t now);

/* The run time that its placement would have, if it started now. */
struct run_time scheduler_expected_run_time(const struct scheduler_job *job);

/* How many first estimates of this sureness have turned out in this way. */
int64_t scheduler_count_estimates(const struct scheduler *scheduler, enum start_sureness sureness,
                                  enum start_outcome outcome);
