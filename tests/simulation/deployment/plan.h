/* The fleet and the queues of every run. The admin configures Ferry from this, and the referee
 * judges by it. */
#pragma once

#include <stdbool.h>

#include "common/base/clock.h"

#define PLAN_ATTACHED_CLUSTER "origins"

#define PLAN_LOST_AFTER (15 * CLOCK_SECOND)
#define PLAN_START_TIMEOUT (2 * CLOCK_MINUTE)
#define PLAN_FINISH_TIMEOUT (10 * CLOCK_SECOND)
#define PLAN_RECOVERY_TIMEOUT (20 * CLOCK_SECOND)
#define PLAN_MAX_GRACE (12 * CLOCK_SECOND)
#define PLAN_RESIZE_INTERVAL (8 * CLOCK_SECOND)

enum {
    PLAN_CLUSTERS = 2,
    PLAN_QUEUES = 3,
    PLAN_PRIORITIES = 3 /* from 0 up */
};

enum plan_queue_name {
    QUEUE_RED,
    QUEUE_BLUE,
    QUEUE_SOLO
};

struct plan_cluster {
    const char *name;
    int nodes;
    int cpu_each;
};

struct plan_queue {
    const char *name;
    int quota; /* CPUs */
    int borrowing_limit;
    bool in_cohort;      /* there is one */
    bool preempts_lower; /* among its own jobs */
    enum {
        RECLAIM_NEVER,
        RECLAIM_LOWER,
        RECLAIM_ANY
    } reclaim;
    /* Its cluster set has onNodeLost: Requeue, and in runs that use it onClusterLost: Requeue. */
    bool may_requeue;
};

extern const struct plan_cluster plan_clusters[PLAN_CLUSTERS];
extern const struct plan_queue plan_queues[PLAN_QUEUES];

/* -1 if no cluster has the name. */
int plan_find_cluster(const char *name);
/* Whether the quota allows this much more in a queue, beside what each queue uses. */
bool plan_allows(const int used[PLAN_QUEUES], int queue, int cpu);
