/* Telling the worker's scheduler which nodes Ferry chose, and which it keeps a job off. Private to
 * this folder. */
#pragma once

#include "adapters/kind.h"

/* Adds node affinity to the sets' templates, beside their own. Where the lists of nodes are too
 * long for that, their ends are left out. */
void steering_apply(const struct adapter *adapter, const struct pod_sets *sets,
                    const struct steering *steering);
