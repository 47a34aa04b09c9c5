/* People who submit, hold, resume and delete jobs. */
#pragma once

#include "tests/simulation/referee/records.h"

/* The job is submitted after `delay`, and may then be held and resumed, and then deleted. */
void users_add(struct job *job, int64_t delay, bool holds, bool deletes);
/* After a restore: they resume the jobs that are Held, and delete again those that came back. */
void users_tidy_up(void);
