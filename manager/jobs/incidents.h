/* What the infrastructure does to an attempt's pods, and whether a failure is to be put down to it.
 * Private to this folder. */
#pragma once

#include "manager/jobs/job.h"

/* Each keeps the row's `incident`, and returns whether that changed. The first takes a pod as it is
 * and as it was, either of which may be NULL. The second takes a failure that is news. */
bool incidents_note_pod(struct attempt_row *attempt, const struct pod_status *pod,
                        const struct pod_status *before);
bool incidents_note(struct attempt_row *attempt, const struct pod_failure *failure);

/* For an attempt whose mirror has failed, with its operator's reason, which may be NULL. */
enum failure_blame incidents_blame(const struct attempt_row *attempt, const char *reason,
                                   const struct cluster_facts *cluster);
/* When BLAME_UNCLEAR turns into BLAME_PROGRAM. */
int64_t incidents_verdict_time(const struct attempt_row *attempt);

/* For a broken gang that is about to be withdrawn: leaves only an incident that broke it. */
void incidents_settle(struct attempt_row *attempt, const struct cluster_facts *cluster);
