/* The rule that every stop has a cause, and that the manager records that cause. */
#pragma once

#include "tests/simulation/referee/records.h"

/* How far an agent's view can lag unnoticed: it takes this long to give up a silent watch. */
#define STOPS_LONGEST_STALE_VIEW (80 * CLOCK_SECOND)

/* The manager shows this reason and message for an attempt that it has stopped. */
void stops_recorded(struct attempt *attempt, const char *reason, const char *message,
                    int64_t decided_since);
/* An agent has deleted the attempt's mirror or one of its pods. */
void stops_carried_out(struct attempt *attempt);
/* One of its programs was killed, this long after it had been told to end. */
void stops_killed(struct attempt *attempt, int64_t grace);
/* For the end of a run. */
void stops_check_all_recorded(void);
