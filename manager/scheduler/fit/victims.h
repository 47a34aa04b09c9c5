/* Choosing victims on one cluster: a set that frees both the quota and the room that a job needs,
 * and from which none could be spared. Growth is taken back first, then elastic candidates are
 * shrunk, and only then is any evicted. */
#pragma once

#include "manager/scheduler/fit/candidates.h"

/* For `plan->cluster`. Fills in the rest of the plan if there is such a set. It then has a victim
 * or a cut. */
bool victims_choose(const struct candidates *candidates, struct plan *plan);
/* False if the job would lack quota even without all growth, whichever cluster it went to. */
bool victims_growth_may_help(const struct candidates *candidates);
