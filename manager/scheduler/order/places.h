/* Where jobs stand in a ClusterQueue, for those who ask. Both calls take bounded time, so each is
 * only an estimate in a queue with thousands of routes. */
#pragma once

#include "manager/scheduler/order/lines.h"

/* How many jobs come before this one, and could run some day. That too is an estimate if there are
 * hundreds of lines of several jobs that cannot run. */
size_t places_count_ahead(struct lines *lines, const struct precedence *job, int64_t now);

/* Lists in order the first jobs that are neither paused, gated nor dormant, and gives their number,
 * which is at most `limit`. */
size_t places_list(struct lines *lines, struct queue *queue, int64_t now,
                   struct scheduler_job **jobs, size_t limit);
