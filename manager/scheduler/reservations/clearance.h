/* What the Reservations mean for one run of one queue's job: the nodes that are closed to it, those
 * that are kept for it, and the quota that it may not borrow. That quota is guarded until the
 * clearance is next updated or released, so one must not outlast a search. What the named queues
 * use counts towards it, whichever attempts and claims are lifted meanwhile. */
#pragma once

#include "manager/scheduler/nodes/standings.h"
#include "manager/scheduler/reservations/reservations.h"

/* Start from {0}. */
struct clearance {
    ARRAY(const struct reservation *) in_the_way; /* by start */
    struct closures closures;
    charge_list held;
};

struct intended_run {
    const struct queue *queue;
    int64_t starts_at;
    int64_t delay; /* it may start up to this much later */
    struct run_time run_time;
};

/* True if the closures have changed. */
bool clearance_update(struct clearance *clearance, const struct reservations *reservations,
                      const struct intended_run *run, int64_t *work);
void clearance_release(struct clearance *clearance);

/* The first end among those in the way, or CLOCK_NEVER. */
int64_t clearance_next_end(const struct clearance *clearance);
/* The longest run from `starts_at` that would be over before one of them begins, or 0. */
int64_t clearance_window(const struct clearance *clearance, int64_t starts_at);
