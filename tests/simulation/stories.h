/* What people do during a run. */
#pragma once

#include "common/base/clock.h"

/* The time over which they begin to act in stories_tell_at_random(). */
#define STORIES_LENGTH (70 * CLOCK_SECOND)

void stories_tell_at_random(void);
/* One job is held and then deleted. A gang is preempted by a third job, and runs again. */
void stories_tell_set_piece(void);
/* A job for each queue that needs all of its quota. */
void stories_fill_every_queue(void);
