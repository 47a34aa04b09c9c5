/* Keeps a waiting job off a cluster that has turned it away: for longer with each repeat, and after
 * too many denials until its user asks again. Likewise off a node that has failed it. The caller
 * saves the job afterwards. Private to this folder. */
#pragma once

#include "manager/store/job_table.h"

struct avoidance_cause {
    const char *cluster;
    const char *reason;
    int64_t back_off; /* the first delay, or CLOCK_NEVER */
    bool denied;      /* by a webhook or an admission policy */
};

/* If that was one denial too many, it returns the sentence that says so, which the row owns. */
const char *avoidance_add(struct job_row *job, const struct avoidance_cause *cause);
/* The cluster has taken the job, so its denials are not in a row any more. */
void avoidance_forget_denials(struct job_row *job, const char *cluster);
/* Returns whether the job was avoiding it already. */
bool avoidance_add_node(struct job_row *job, const char *cluster, const char *node);
