/* How many pods a running attempt still has a use for, so that the rest can be given back. */
#pragma once

#include "adapters/adapter.h"

/* The most pods that the set can ever have work for at once, going by its mirror's status, which
 * may be NULL or out of date. It is above the set's count if more pods would have work too, and
 * INT64_MAX if no bound is known. Pods that are ending are not counted. */
int64_t adapter_pods_wanted(const struct adapter *adapter, const json_t *status,
                            const struct pod_set_placement *set);
