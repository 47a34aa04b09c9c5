/* The clusters that one job keeps off, and the one that it prefers. Start from {0}. */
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

struct preferences {
    ARRAY(struct avoidance) avoidances;
    char *home; /* or NULL */
};

void preferences_release(struct preferences *preferences);
/* Replaces any avoidance of that cluster. */
void preferences_avoid(struct preferences *preferences, const char *cluster, int64_t until,
                       const char *reason);
/* The reason for keeping off a cluster at that time, or NULL. */
const struct avoidance *preferences_find(const struct preferences *preferences, const char *cluster,
                                         int64_t now);
/* When the next avoidance ends by itself, or CLOCK_NEVER. */
int64_t preferences_next_end(const struct preferences *preferences, int64_t now);
