/* What people do during a storm, and after it. */
#pragma once

#include "common/base/clock.h"

/* The time over which they begin to act in workload_add_at_random(). */
#define WORKLOAD_LENGTH (70 * CLOCK_SECOND)
#define WORKLOAD_STALL_TIMEOUT (15 * CLOCK_SECOND)

void workload_add_at_random(void);
/* A job for each queue that needs all of its quota. */
void workload_fill_every_queue(void);
