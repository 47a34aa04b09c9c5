/* What every backend that has v1 Pods reports of one from its manifest alone. */
#pragma once

#include "common/document/tree.h"

/* `name`, `podSet`, `containers` and `initContainers`, as in the agent protocol. New reference. */
json_t *pod_spec_report(const json_t *pod);
