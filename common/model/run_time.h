/* How long a job is expected to run. An estimate steers the scheduler, and never ends a job. */
#pragma once

#include "common/base/clock.h"
#include "common/document/tree.h"

#define RUN_TIME_LONGEST (365 * CLOCK_DAY) /* of the terms that the manager passes on */

/* What a job says of its next attempt. Each is 0 if it does not say. */
struct run_terms {
    int64_t declared; /* its user's estimate: all of it, since a job may start from nothing again */
    int64_t limit;    /* what is left of its time limits */
};

/* What an estimate rests on, from the least sure to the most. */
enum run_basis {
    RUN_UNKNOWN,
    RUN_LEARNED, /* from the like jobs of its LocalQueue */
    RUN_DECLARED,
    RUN_LIMIT
};

struct run_time {
    int64_t length; /* 0 for RUN_UNKNOWN */
    enum run_basis basis;
};

/* The estimate that the terms give by themselves, which is never RUN_LEARNED. */
struct run_time run_time_of_terms(struct run_terms terms);

/* As {"basis": "Learned", "Declared" or "TimeLimit", "milliseconds": N}. The first gives a new
 * reference, or NULL for RUN_UNKNOWN.
 */
json_t *run_time_encode(struct run_time time);
struct run_time run_time_decode(const json_t *encoded);
