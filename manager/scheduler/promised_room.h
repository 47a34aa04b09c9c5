/* Part of the scheduler's interface. */
#pragma once

#include "manager/scheduler/scheduler.h"

/* What is idle on a node but held for waiting jobs, which a struct scheduler_node does not count as
 * free. The caller releases it. */
struct requests scheduler_promised_room(struct scheduler *scheduler, const char *cluster,
                                        const char *node);
