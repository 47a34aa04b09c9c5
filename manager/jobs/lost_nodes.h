/* An admin's word on a node that its cluster has lost. */
#pragma once

#include "manager/jobs/jobs.h"

/* Takes the pods that are stranded on the node to be dead, so that their jobs need wait no longer.
 * Returns how many attempts have such pods, which is 0 if the node is not lost. */
int lost_nodes_forget(struct jobs *jobs, const char *cluster, const char *node,
                      struct error *error);

/* For this folder: when a stop need wait no longer for the attempt's stranded pods, or CLOCK_NEVER.
 */
int64_t lost_nodes_give_up_time(struct jobs *jobs, const struct attempt_row *attempt);
