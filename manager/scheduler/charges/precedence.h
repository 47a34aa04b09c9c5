/* Where a waiting job stands among others, as far as claims need to know. */
#pragma once

#include "manager/scheduler/configuration/local_queues.h"

struct precedence {
    struct queue *queue;
    const struct local_queue *local;
    int32_t priority;
    bool goes_first;
    int64_t job_id;
    int64_t key; /* its place in its own queue's order; not comparable with another queue's */
};

bool precedence_is_ahead(const struct precedence *left, const struct precedence *right,
                         int64_t now);
