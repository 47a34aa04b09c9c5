/* The rule that every stop has a cause, and that the manager records that cause. */
#pragma once

#include "tests/simulation/referee/records.h"

/* The manager shows this reason and message for an attempt that it has stopped. */
void stops_recorded(struct attempt *attempt, const char *reason, const char *message,
                    int64_t decided_since);
/* An agent has deleted the attempt's mirror or one of its pods. */
void stops_carried_out(struct attempt *attempt);
/* For the end of a run. */
void stops_check_all_recorded(void);
