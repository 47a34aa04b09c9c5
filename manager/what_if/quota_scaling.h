/* Quota that follows a change to the fleet. */
#pragma once

#include "manager/what_if/setup.h"

/* Multiplies each quota of the setup's ClusterQueues and Cohorts, with its limits on borrowing and
 * lending, by how much more of that resource its flavor's nodes have than they had `before`. */
void quota_scaling_apply(struct setup *setup, const struct setup *before);

/* The GPUs in all of its nominal quotas. */
int64_t quota_scaling_count_gpus(const struct setup *setup);
