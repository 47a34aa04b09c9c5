/* Tells whether a gang that has formed is still whole. start_check.h is for one that is forming.
 *
 * Having few pods is not enough to be short, since pods finish and some roles start later. A set is
 * short only if it lacks sound pods for its minimum and one can point at a pod that is missing: one
 * that waits for a node, is stranded, is being ended by its cluster or keeps failing on a bad
 * device, or one that the infrastructure took and nothing has replaced. It is also short while its
 * essential pod is missing, however many others it has. Private to this folder. */
#pragma once

#include "manager/jobs/job.h"
#include "manager/jobs/pod_tally.h"

struct gang {
    enum gang_state state; /* never GANG_SHORT_BUT_WORKING */
    size_t short_set;      /* with GANG_SHORT */
};

struct gang gang_judge(const struct attempt_row *attempt, const struct pod_tally *tally,
                       const struct cluster_facts *cluster);

/* For an attempt that is short. The first gives the pod that says most about it, or NULL if that is
 * gone. The second gives a phrase such as "pod a is on node b, which is not ready", for the caller
 * to free(). */
const struct pod_status *gang_find_missing(const struct attempt_row *attempt);
char *gang_describe_missing(const struct attempt_row *attempt);
