/* Required pod anti-affinity by host name, as part of a demand. */
#pragma once

#include "adapters/kind.h"
#include "common/model/separation.h"

/* Adds to `separations`, of which there is one for each set. A set gets the bits of those that its
 * own terms select, whatever their stages. */
void anti_affinity_describe(const struct adapter *adapter, const json_t *job,
                            const struct pod_sets *sets, struct separation *separations);
