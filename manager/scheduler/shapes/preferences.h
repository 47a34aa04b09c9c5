/* The clusters and nodes that one job keeps off, and the cluster that it prefers. Start from {0}.
 */
#pragma once

#include "common/base/clock.h"
#include "manager/scheduler/support/array.h"

/* From this time on, an avoidance is a refusal, which waiting does not end. */
#define AVOIDANCE_LASTS (CLOCK_NEVER - 1)

struct avoidance {
    char *cluster;
    char *reason;
    int64_t until;
};

struct node_avoidance {
    char *cluster;
    char *node;
    int64_t until;
};

struct preferences {
    ARRAY(struct avoidance) avoidances;
    ARRAY(struct node_avoidance) nodes;
    char *home; /* or NULL */
};

void preferences_release(struct preferences *preferences);
/* Replaces any avoidance of that cluster. */
void preferences_avoid(struct preferences *preferences, const char *cluster, int64_t until,
                       const char *reason);
/* The reason for keeping off a cluster at that time, or NULL. */
const struct avoidance *preferences_find(const struct preferences *preferences, const char *cluster,
                                         int64_t now);
/* When the next avoidance of a cluster ends by itself, or CLOCK_NEVER. */
int64_t preferences_next_end(const struct preferences *preferences, int64_t now);

void preferences_avoid_node(struct preferences *preferences, const char *cluster, const char *node,
                            int64_t until);
bool preferences_node_applies(const struct node_avoidance *avoidance, const char *cluster,
                              int64_t now);
/* When the next avoidance of a node ends, or CLOCK_NEVER. */
int64_t preferences_next_node_end(const struct preferences *preferences, int64_t now);
