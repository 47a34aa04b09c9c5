/* The part of the scheduler's interface that gives nodes back, so that a fleet can be copied. */
#pragma once

#include "manager/scheduler/scheduler.h"

/* As its agent last reported it, so that `free` takes no account of Ferry's jobs; or {0} if there
 * is no such node. The caller releases it. */
struct node_report scheduler_recall_node(struct scheduler *scheduler, const char *cluster,
                                         const char *name);
