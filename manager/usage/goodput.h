/* Where a job's time went. Each moment of its life counts in exactly one way. It reads no clock. */
#pragma once

#include "manager/store/attempt_table.h"
#include "manager/store/job_usage_table.h"

/* Adds an attempt's share. One that has not ended counts up to `now`, on the steady clock. */
void goodput_add_attempt(struct placed_time *time, const struct attempt_row *attempt, int64_t now);

/* Sets `ageSeconds`, and `waitingSeconds`, `startingSeconds`, `runningSeconds` and `lostSeconds`,
 * which add up to it. A job waits for all of its age in which it is not placed. */
void goodput_describe(json_t *description, const struct placed_time *time, int64_t age);
