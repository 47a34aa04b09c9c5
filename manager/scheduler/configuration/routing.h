/* What the configuration makes of a shape: its ClusterQueue, its priority, and whether it may be
 * tried at all. That depends on so little of the shape that most shapes share the answer. */
#pragma once

#include "common/model/shape.h"
#include "manager/scheduler/configuration/configuration.h"

struct routing {
    struct queue *queue; /* NULL if its LocalQueue is missing */
    int32_t priority;
    bool needs_workers_class; /* the manager lacks its PriorityClass, so its cluster must have it */
    char *problem;            /* why it is not tried, or NULL */
    bool held;                /* the problem is only a stop policy or a spent budget */
    int64_t held_until;       /* the instant at which that budget renews, or 0 */
};

struct routing routing_find(const struct configuration *configuration, const struct shape *shape);
void routing_release(struct routing *routing);

/* NULL if the shape's has no object. */
const struct local_queue *routing_find_local_queue(const struct configuration *configuration,
                                                   const struct shape *shape);
/* A sentence about a budget that is low or spent and that the shape draws on, for the caller to
 * free; or NULL. */
char *routing_warn_of_budget(const struct configuration *configuration, const struct shape *shape);

/* When a budget will begin to hold such a job, at the present rate of use; or CLOCK_NEVER. */
int64_t routing_budget_end(const struct configuration *configuration, const struct queue *queue,
                           const struct local_queue *local, const struct shape *shape);

/* A shape with only the kind and what routing_find() reads, for the caller to release. */
struct shape routing_outline(const struct shape *shape);
/* Appends bytes that are equal for two shapes only if their outlines are. */
void routing_key(const struct shape *shape, struct buffer *key);
