/* The part of the scheduler's interface that is about what queues have used. The scheduler counts
 * that by itself: a change to an attempt counts from the next scheduler_decide() or
 * scheduler_meter_until(). A caller needs these only to carry the totals over a restart, and to
 * show them. `queue` is a ClusterQueue's name, or a LocalQueue's "namespace/name". */
#pragma once

#include "common/model/past_use.h"
#include "manager/scheduler/scheduler.h"

/* Takes over `use`, in place of all that has been counted for the queue. Call
 * scheduler_meter_until() next. */
void scheduler_restore_use(struct scheduler *scheduler, const char *queue, struct past_use use);
void scheduler_meter_until(struct scheduler *scheduler, int64_t now);
/* Counts an amount that was held between two past instants, unknown to the scheduler. */
void scheduler_add_use(struct scheduler *scheduler, const char *queue, const char *resource,
                       int64_t amount, int64_t start, int64_t end);
/* The totals, running attempts included. Valid until the scheduler is next called. */
const struct past_use *scheduler_past_use(struct scheduler *scheduler, const char *queue);

/* What to tell whoever submits a job of this shape about a budget that is low or spent, for the
 * caller to free; or NULL. */
char *scheduler_warn_of_budget(struct scheduler *scheduler, const struct shape *shape);

struct scheduler_meter_reading {
    const char *kind;
    const char *queue;
    struct budget budget;
    double used;       /* GPU-hours of the budget's period, if it is set */
    bool has_past_use; /* it is a LocalQueue, whose ClusterQueue goes by that */
    double past_use;   /* in GPUs, over its weight; may be infinite */
};

/* Visits every ClusterQueue and LocalQueue. `visit` must not call the scheduler. */
void scheduler_read_meters(struct scheduler *scheduler, int64_t now,
                           void (*visit)(void *context,
                                         const struct scheduler_meter_reading *reading),
                           void *context);
