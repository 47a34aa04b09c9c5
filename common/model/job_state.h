/* Where a job is in its life, whatever its kind. manager/lifecycle holds the transitions. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum job_state {
    JOB_PENDING,
    JOB_HELD,
    JOB_PLACED,
    JOB_RUNNING,
    JOB_STOPPING,
    JOB_SUCCEEDED,
    JOB_FAILED,
};

/* "Pending", "Held" and so on. These are stored and sent, so they never change. */
const char *job_state_name(enum job_state state);
bool job_state_parse(const char *name, enum job_state *state);

/* The state that the manager recorded on an origin; JOB_PENDING if there is none. */
enum job_state job_state_of(const json_t *origin);

/* Pending or Held. */
bool job_state_is_waiting(enum job_state state);
/* Succeeded or Failed. */
bool job_state_is_finished(enum job_state state);
