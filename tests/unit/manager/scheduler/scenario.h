/* A scheduler driven by a script, so that each rule's test reads as one row of a table.
 *
 * A script is a list of steps. In each, JSON may use ' for ", and its outer braces are left out.
 * Amounts are written "cpu=2,gpu=1", where gpu stands for nvidia.com/gpu. Jobs are numbered from 1
 * as they are submitted, in namespace ml. The flavor f exists from the start.
 *
 *   cluster NAME NODES AMOUNTS [SPEC]   an online cluster of equal nodes n0, n1, ...
 *   node CLUSTER NAME AMOUNTS [MEMBERS] one node
 *   queue NAME QUOTAS [SPEC]            a ClusterQueue and a LocalQueue; QUOTAS is "-" or as in
 *   cohort NAME QUOTAS [SPEC]           "f:cpu=9/BORROW/LEND,gpu=1|g:cpu=1,gpu=1;h:other=1"
 *   annotate QUEUE KEY VALUE            an annotation of a ClusterQueue
 *   set KIND NAME MEMBERS, remove KIND NAME, online CLUSTER, offline CLUSTER, fair
 *   job QUEUE PRIORITY PODS AMOUNTS [MEMBERS]   MEMBERS go on the shape and on its pod set "main"
 *                                       but for 'expect' and 'limit', which are its seconds
 *   jobs N QUEUE ...                    the same, N times
 *   end JOB...                          the job or its attempt is gone
 *   finish JOB...                       the same, having run to its own end
 *   stopped JOB...                      its attempt is gone, and it waits again
 *   refused JOB                         the same, after a false start
 *   stopping JOB, pods JOB PODS, avoid JOB CLUSTER SECONDS|never, pause JOB, wait SECONDS
 *   prefer JOB CLUSTER, gate JOB REASON
 *   spare JOB                           its attempt is removed and added again, as after a rollback
 *   again JOB                           the same for a waiting job
 *   trusted|suspect|excluded CLUSTER NODE
 *   shun JOB CLUSTER NODE SECONDS       the job avoids the node
 *   first JOB, stuck JOB, unstuck JOB
 *   release JOB PODS                    its last pod set has released so many in all
 *   bind JOB NODE...                    that set has a pod on each of these nodes, and no others
 *   allow JOB SECONDS [NODE...]         it may be resized once, that long from now, and loses pods
 *                                       from these nodes in turn: "-" is a pod that is not bound,
 *                                       "!n0" a stranded one, and "$n0" one that frees no quota
 *   forbid JOB                          it may not
 *   left JOB NODE...                    its leaving pods have ended, and the rest are on these
 *   sweep CLUSTER                       it has reported all its nodes
 *   > DECISIONS                         all that is decided now: "1@a" places job 1 on cluster a,
 *                                       "2!1" preempts job 1 for job 2, "!1" drains job 1, "1=6"
 *                                       grows it to 6 pods, and "2:1=4" shrinks it for job 2
 *   run                                 the same, without checking
 *   placed JOB TEXT                     the job's placement, as compact JSON with its `preferred`
 *                                       and `barred` last, contains TEXT
 *   why JOB TEXT                        its explanation does
 *   evicted JOB TEXT                    the reason for its last eviction does
 *   status KIND NAME TEXT               the object's last status does */
#pragma once

#include "manager/scheduler/scheduler.h"
#include "tests/unit/support.h"

enum {
    SCENARIO_STEPS = 40
};

struct scenario {
    const char *name;
    const char *steps[SCENARIO_STEPS];
};

/* Runs each as a cmocka test, and gives the number that failed. */
int scenario_run_all(const struct scenario *scenarios, size_t count);

/* For tests that drive the scheduler themselves. Each json_t is a new reference. */
json_t *scenario_amounts(const char *text);
json_t *scenario_shape(const char *queue, int priority, int pods, const char *amounts);
/* A size, which is `full` with FERRY_SCALE=full. */
int scenario_scaled(int quick, int full);
/* A number from the environment. */
int64_t scenario_setting(const char *name, int64_t fallback);
/* Processor time, so that a busy machine matters less. */
double scenario_milliseconds(void);
/* These take values in their encoded forms, which they borrow. */
struct scheduler_shape *scenario_create_shape(struct scheduler *scheduler, const json_t *shape);
/* Also checks that scheduler_shape_is_hopeless() agrees. */
json_t *scenario_explain_shape(struct scheduler *scheduler, const json_t *shape, int64_t now);
struct scheduler_attempt *scenario_add_attempt(struct scheduler *scheduler, const json_t *placement,
                                               int64_t job_id);
void scenario_set_pods(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                       const json_t *pods);
void scenario_set_node(struct scheduler *scheduler, const char *cluster, const json_t *node);
void scenario_describe_cluster(struct scheduler *scheduler, const char *cluster,
                               const json_t *description);
/* Takes the steps from `cluster` to `fair`, `sweep`, and those for a node's standing. */
void scenario_configure(struct scheduler *scheduler, const char *format, ...) PRINTF_LIKE(2, 3);
