/* What the manager holds against a cluster's nodes, and how one job treats them for it. A node is
 * doubted if it is suspect, or if the job avoids it. */
#pragma once

#include "manager/scheduler/nodes/capacity.h"
#include "manager/scheduler/shapes/preferences.h"

enum node_standing {
    STANDING_TRUSTED,
    STANDING_SUSPECT,
    STANDING_EXCLUDED
};

/* The node need not be known. False if that is no change. */
bool standings_set(struct capacity *cluster, const char *node, enum node_standing standing);

struct wariness {
    const struct preferences *preferences;
    int64_t now;
    bool uses_doubted; /* the job could never start without such nodes */
};

/* False only if the job doubts none of the cluster's nodes. */
bool standings_may_doubt(const struct capacity *cluster, const struct wariness *wariness);

/* The names of the nodes to keep the job's pods off, less the keys of `used`: those that it avoids,
 * then the excluded, then the suspect, up to `limit`. A new reference, or NULL if there are none.
 */
json_t *standings_list_barred(const struct capacity *cluster, const struct wariness *wariness,
                              const json_t *used, size_t limit, int64_t *work);
