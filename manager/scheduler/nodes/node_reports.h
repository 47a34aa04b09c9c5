/* A node as its agent reported it. */
#pragma once

#include "manager/scheduler/nodes/capacity.h"

/* For the caller to release. It leaves out placeholders, and says of a node that is down only that
 * it is not ready. */
struct node_report node_reports_recall(const struct capacity *cluster, uint32_t slot);
