/* Whether a cluster has the objects that a shape's pods refer to. */
#pragma once

#include "common/base/buffer.h"
#include "manager/scheduler/cluster.h"

/* `shape` is as scheduler.h gives it. */
bool capacity_meets_needs(const struct capacity *cluster, const json_t *shape);
void capacity_describe_unmet_needs(const struct capacity *cluster, const json_t *shape,
                                   struct buffer *reason);
