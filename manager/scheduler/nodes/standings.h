/* What the manager holds against a cluster's nodes, and how one job treats them for it. A node is
 * doubted if it is suspect, or if the job avoids it. */
#pragma once

#include "manager/scheduler/nodes/node_set.h"
#include "manager/scheduler/shapes/preferences.h"

enum node_standing {
    STANDING_TRUSTED,
    STANDING_SUSPECT,
    STANDING_EXCLUDED
};

/* The node need not be known. False if that is no change. */
bool standings_set(struct capacity *cluster, const char *node, enum node_standing standing);

/* What Reservations mean for one job's run. */
struct closures {
    node_set_list closed;
    node_set_list kept; /* for its queue, so that it takes them first */
};

struct wariness {
    const struct preferences *preferences;
    int64_t now;
    bool uses_doubted;               /* the job could never start without such nodes */
    const struct closures *closures; /* or NULL */
};

/* False only if the job doubts none of the cluster's nodes. */
bool standings_may_doubt(const struct capacity *cluster, const struct wariness *wariness);

/* The names of the nodes to keep the job's pods off, less the keys of `used`: those that it avoids,
 * then the excluded, then those that are closed to it, then the suspect, up to `limit`. A new
 * reference, or NULL if there are none. */
json_t *standings_list_barred(const struct capacity *cluster, const struct wariness *wariness,
                              const json_t *used, size_t limit, int64_t *work);
