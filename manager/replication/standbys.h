/* The standbys, as their leader sees them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/clock.h"

/* How long one that has gone stays listed. */
#define STANDBYS_REMEMBERED (10 * CLOCK_MINUTE)

struct standbys;

/* The texts are never NULL, and are valid until the caller returns to the loop. */
struct standby_facts {
    const char *name;
    const char *url;
    const char *version;
    const char *problem;     /* why it last failed to keep its copy, such as a full disk; or "" */
    const char *url_problem; /* why its URL does not reach it; or "" */
    const char *other_flags; /* those that differ from the leader's, in words; or "" */
    bool is_connected;
    bool is_copying; /* it is being sent a snapshot */
    /* The age of the oldest commit that it lacks, and how many it lacks. Both are 0 if it has all.
     * One that needs a snapshot lacks every commit, since the moment when it said so. */
    int64_t lag;
    int64_t lag_commits;
    int64_t silence; /* the time since it was last heard, which is about once a second */
};

/* In the order in which they first came. NULL has none. */
size_t standbys_count(const struct standbys *standbys);
struct standby_facts standbys_get(const struct standbys *standbys, size_t index);
