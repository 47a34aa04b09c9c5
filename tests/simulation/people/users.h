/* People who submit, hold, resume and delete jobs. */
#pragma once

#include "tests/simulation/referee/records.h"

/* What a user does after submitting, in this order. */
struct habits {
    bool holds; /* and then resumes */
    bool deletes;
    int64_t pace; /* the time between those; 0 leaves it to chance */
};

/* The job is submitted after `delay`. */
void users_add(struct job *job, int64_t delay, struct habits habits);
/* After a restore: they resume the jobs that are Held, and delete again those that came back. */
void users_tidy_up(void);
