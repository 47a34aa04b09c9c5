/* A namespace's LimitRanges, as they bear on a job's charge. */
#pragma once

#include "adapters/pod_sets.h"

/* Writes into the set's containers the defaults of each LimitRange in `related`, as admission would
 * for its pods, and refuses containers that are then outside a range. */
int limit_ranges_apply(const struct pod_set *set, const json_t *related, struct error *error);
