/* The rules that a run can break. */
#pragma once

#include <stdbool.h>

#define VERDICT_LOST "an accepted job was lost"
#define VERDICT_FALSE_OUTCOME "a job was given an outcome that it did not have"
#define VERDICT_RERUN "a finished job or attempt ran again"
#define VERDICT_TWO_COPIES "two copies ran at once"
#define VERDICT_OLD_COPY "a lost cluster's copy was not stopped on its return"
#define VERDICT_QUOTA "quota was exceeded"
#define VERDICT_QUOTA_LEAKED "quota was not returned"
#define VERDICT_NO_CAUSE "a run was stopped without a cause"
#define VERDICT_WRONG_REASON "the recorded reason for a stop did not hold"
#define VERDICT_NO_REASON "no reason was recorded for a stop"
#define VERDICT_NO_PREEMPTOR "a preemption named no job that was waiting"
#define VERDICT_FORBIDDEN_PREEMPTION "a job preempted one that it may not"
#define VERDICT_NEEDLESS_PREEMPTION "a job preempted although it fitted"
#define VERDICT_LATE_PODS "the pods that outlived a success were ended early"
#define VERDICT_GRACE "a pod's grace period was cut too short"
#define VERDICT_ABANDONED "a pod was given up without its kubelet's word, or an admin's"
#define VERDICT_UNCHARGED "an attempt had more pods than it was charged for"
#define VERDICT_KILLED "a run failed though nothing had gone wrong with it"
#define VERDICT_NOT_HEALED "a job failed for its infrastructure's fault"
#define VERDICT_RECOVERIES "a job recovered more often than it may"
#define VERDICT_WORK_SKIPPED "a job succeeded with some of its work undone"
#define VERDICT_RESIZE_BOUNDS "a job was given a size that it may not have"
#define VERDICT_RESIZE_INTERVAL "a job was resized too soon after the last time"
#define VERDICT_NEEDLESS_SHRINK "a job shrank though none was waiting"
#define VERDICT_EXCLUDED "a new attempt ran on an excluded node"
#define VERDICT_SUSPICION "a node was suspect without cause, or too many were"
#define VERDICT_USAGE "the usage does not match what ran"
#define VERDICT_GOODPUT "a job's times do not add up"
#define VERDICT_DEPOSED "a leader acted after it had been replaced"
#define VERDICT_STOP_FORGOTTEN "an attempt was told to run after it had been told to stop"
#define VERDICT_HISTORY "a past attempt was forgotten"
#define VERDICT_IDLE_WRITE "something other than the Lease was written at rest"
#define VERDICT_STORY "a set piece took another course"
#define VERDICT_WRITE_BACK "the attached cluster was not told a job's outcome"
#define VERDICT_STUCK "things did not come to rest"

/* With `only_rule`, the run goes on whichever others are broken. */
void verdict_begin(const char *only_rule);
void verdict_require(bool truth, const char *rule, const char *subject);
/* The first broken rule, followed by its subject, or NULL. Valid until the next run. */
const char *verdict_text(void);
