/* The part of the scheduler's interface that is about Reservations. They are set and removed like
 * any other object, and docs/reservations.md has their rules. */
#pragma once

#include "manager/scheduler/scheduler.h"

/* Those that have ended count too. */
size_t scheduler_count_reservations(const struct scheduler *scheduler);
