/* Whether a preemption was right, by docs/queues.md. The referee knows only within limits when the
 * manager decided, and what was charged then, so any reading that makes it right is enough. */
#pragma once

#include "tests/simulation/referee/records.h"

/* The rule that it broke, or NULL. `preemptor` may be NULL. */
const char *preemption_judge(const struct attempt *victim, const struct job *preemptor,
                             int64_t decided_since);
