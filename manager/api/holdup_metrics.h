/* The gauges of /metrics that tell of holdups. They are worked out in steps. */
#pragma once

#include "manager/jobs/holdups.h"

/* Start from {0}. */
struct holdup_metrics {
    char after[ATTEMPT_ID_SIZE];
    int lost_nodes; /* how many of each sort have a sample */
    int overdue;
    json_t *seen;
    struct buffer samples;
};

void holdup_metrics_release(struct holdup_metrics *metrics);
/* Returns true while there is more to do. The last step appends the family to `out`. */
bool holdup_metrics_step(struct holdup_metrics *metrics, struct jobs *jobs, struct buffer *out);
