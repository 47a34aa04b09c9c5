/* What every backend that has v1 Pods reports of one from its manifest alone. */
#pragma once

#include "common/model/pod_status.h"

/* Its name, its pod set and its containers. */
struct pod_status pod_spec_report(const json_t *pod);
