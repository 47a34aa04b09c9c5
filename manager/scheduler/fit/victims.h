/* Choosing victims: a set that frees both the quota and the room that a job needs, and from which
 * none could be spared. Those that free quota may be on any cluster. Growth is taken back first,
 * then elastic candidates are shrunk, and only then is any evicted. */
#pragma once

#include "manager/scheduler/fit/candidates.h"

/* Whether the job has the quota, for usage as it is now. */
bool victims_quota_suffices(const struct candidates *candidates);

/* For room on `plan->cluster`. Fills in the rest of the plan if there is such a set. It then has a
 * victim or a cut. If the cluster is NULL, the set is chosen for quota alone, and the cluster
 * becomes the first target that then has room, if any has. */
bool victims_choose(const struct candidates *candidates, struct plan *plan);
