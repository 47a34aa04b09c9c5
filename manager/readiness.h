/* Whether an attached manager should be sent requests. It does no I/O; times are monotonic. */
#pragma once

#include "common/base/clock.h"

/* Longer than a failover, during which every replica holds requests rather than refuse them. */
#define READINESS_GRACE (15 * CLOCK_SECOND)
/* A rolling upgrade stops the leader once a new standby is ready, so that waits for its copy. But a
 * standby that cannot keep one can still relay. */
#define READINESS_COPY_PATIENCE (10 * CLOCK_MINUTE)

/* Start from zeros. */
struct readiness {
    bool has_been_ready;
    int64_t served_at;
    bool awaits_copy;
    int64_t awaits_copy_since;
};

/* This replica leads, and is in step with the cluster. */
void readiness_note_leading(struct readiness *readiness, int64_t now);
/* This standby has reached a leader that takes requests. */
void readiness_note_leader(struct readiness *readiness, bool is_leader_ready, bool has_copy,
                           int64_t now);
/* True if one of those has made it ready, within the grace. */
bool readiness_holds(const struct readiness *readiness, int64_t now);
