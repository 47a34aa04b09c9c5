/* What set pieces are made of. Private to this folder. */
#pragma once

#include "tests/simulation/referee/records.h"

enum {
    EAST,
    WEST
};

struct job *props_add_job(int queue, int priority, int pods, int64_t duration);
void props_submit(struct job *job, int64_t delay);
/* Returns once it has had time to start. */
void props_run_in_the_east(struct job *job);

/* Passes time until the job is shown in that state. */
void props_await(const struct job *job, const char *state);
/* The same, and the job must have had that many attempts by then. */
void props_await_end(const struct job *job, const char *state, int attempts);
/* Drains a node of the job once it runs, and returns when that has had its effect. */
void props_evict(const struct job *job);
/* The story has gone wrong, unless this is true. */
void props_require(bool truth, const char *expectation);
/* The latest, or NULL. */
const struct attempt *props_attempt_of(const struct job *job);
