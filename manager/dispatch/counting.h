/* Counts what happens to jobs and attempts, for the metrics. */
#pragma once

#include "manager/dispatch/record.h"

/* For a record with an attempt, just after a step from `before`. */
void counting_note_step(const struct record *record, const struct lifecycle_attempt *before,
                        const struct lifecycle_event *event);
