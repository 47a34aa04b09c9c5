/* Estimates for jobs that a stop policy or a budget holds, or will. Private to this folder. */
#pragma once

#include "common/model/start_estimate.h"
#include "manager/scheduler/configuration/routing.h"

/* For a routing that is held. */
struct start_estimate holds_estimate(const struct routing *routing, const struct local_queue *local,
                                     int64_t now);

/* When a budget will hold a job, at the present rate of use. Both are CLOCK_NEVER if none will. */
struct hold_span {
    int64_t from;
    int64_t until;
};

struct hold_span holds_foresee(const struct configuration *configuration,
                               const struct local_queue *local, const struct shape *shape);
/* For a job that would otherwise start during the hold, and no sooner than `earliest`. */
struct start_estimate holds_put_off(struct hold_span hold, int64_t earliest, int64_t now);
