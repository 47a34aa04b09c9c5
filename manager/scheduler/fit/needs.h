/* Whether a cluster has the objects that a shape's pods refer to. */
#pragma once

#include "common/model/shape.h"
#include "manager/scheduler/nodes/capacity.h"

/* What a cluster has not reported on counts as met, and is left for its pods to find out. */
bool needs_is_met(const struct capacity *cluster, const char *namespace, const struct need *need);
