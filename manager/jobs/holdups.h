/* Why a charged attempt is not simply running: what it lacks, or why it still holds quota and room.
 * attempt_index_next_troubled() goes through the attempts that have a holdup. */
#pragma once

#include "manager/jobs/jobs.h"

enum holdup_kind {
    HOLDUP_NONE,
    HOLDUP_MISSING_POD,    /* it runs below its minimum */
    HOLDUP_SHRINKING,      /* the pods that it is to lose have not ended */
    HOLDUP_LATE_PODS,      /* it has succeeded, and some pods go on */
    HOLDUP_ENDING,         /* its pods have been told to end */
    HOLDUP_OVERDUE,        /* and have not, in its cluster's maxGracePeriod */
    HOLDUP_LOST_NODE,      /* a pod is on a node that cannot say whether it runs */
    HOLDUP_SILENT_CLUSTER, /* it is ending, and its cluster is out of touch */
};

/* Its texts are borrowed from the attempt. Times are on the steady clock. */
struct holdup {
    enum holdup_kind kind;
    const char *pod; /* the one that matters most; both are NULL if not known */
    const char *node;
    int64_t since;
    int64_t until; /* when Ferry ends the wait by itself, or CLOCK_NEVER */
};

struct holdup holdup_of(struct jobs *jobs, const struct attempt_row *attempt);
/* When the pods that it has been told to end will have had their time. CLOCK_NEVER if there are
 * none.
 */
int64_t holdup_overdue_time(struct jobs *jobs, const struct attempt_row *attempt);
/* "MissingPod", "LostNode" and so on. Users' programs see these, so they never change. */
const char *holdup_kind_name(enum holdup_kind kind);
/* A sentence that names the pod and the node and says what ends the wait, for the caller to free().
 * NULL for HOLDUP_NONE. */
char *holdup_describe(const struct attempt_row *attempt, const struct holdup *holdup);
