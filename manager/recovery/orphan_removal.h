/* Removes a cluster's orphans when an admin asks. */
#pragma once

#include "manager/recovery/orphans.h"

struct orphan_removal {
    struct jobs *jobs;
    struct clusters *clusters;
    struct restore *restore;
    struct orphans *orphans;
    const json_t *cluster; /* the WorkerCluster */
    const json_t *request; /* {"attempts": [ID..], "manager": ID} */
    const char *user;
};

/* Orders the removal of all of the attempts, or of none. They must be the named manager's, or this
 * one's if none is named. The order is sent once. */
int orphan_removal_order(const struct orphan_removal *removal, struct error *error);
