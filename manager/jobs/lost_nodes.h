/* Giving up the pods on nodes that their cluster has lost, by an admin's word or by policy. */
#pragma once

#include "manager/jobs/jobs.h"

/* Takes the pods that are stranded on the node to be dead, so that their jobs need wait no longer.
 * Returns how many attempts have such pods, which is 0 if the node is not lost. */
int lost_nodes_forget(struct jobs *jobs, const char *cluster, const char *node,
                      struct error *error);

/* The rest is for this folder. */

/* When a stranded pod need be waited for no longer, or CLOCK_NEVER. */
int64_t lost_nodes_give_up_time(struct jobs *jobs, const struct attempt_row *attempt,
                                const struct pod_status *pod);
/* Gives up those of an open attempt's pods whose time has come. That may end its charge. */
int lost_nodes_give_up(struct jobs *jobs, struct attempt *attempt, struct error *error);
