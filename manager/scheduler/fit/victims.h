/* Choosing victims on one cluster: a set that frees both the quota and the room that a job needs,
 * and from which none could be spared. */
#pragma once

#include "manager/scheduler/fit/candidates.h"

/* For `plan->cluster`. Fills in the rest of the plan if there is such a set, which is never empty.
 */
bool victims_choose(const struct candidates *candidates, struct plan *plan);
