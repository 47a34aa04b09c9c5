/* People who submit, hold, resume and delete jobs. They use the write path as the API does, and
 * repeat a request until they hear that it is stored. */
#pragma once

#include "tests/simulation/referee.h"

void users_begin(void);
/* The job is submitted after `delay`, and may then be held and resumed, and then deleted. */
void users_add(struct job *job, int64_t delay, bool holds, bool deletes);
bool users_are_done(void);
