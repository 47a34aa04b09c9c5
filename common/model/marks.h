/* The labels, annotations and variables that Ferry reads and writes. */
#pragma once

/* Written by users, on a job. */
#define LABEL_QUEUE "kueue.x-k8s.io/queue-name"
#define LABEL_PRIORITY_CLASS "kueue.x-k8s.io/priority-class"
#define LABEL_MAX_EXECUTION_TIME "kueue.x-k8s.io/max-exec-time-seconds"
#define ANNOTATION_DEFAULT_CONTAINER "kubectl.kubernetes.io/default-container"
#define ANNOTATION_HOLD "ferry.dev/hold"
#define ANNOTATION_CLUSTER_SELECTOR "ferry.dev/cluster-selector"
#define ANNOTATION_SIMULATED_SECONDS "ferry.dev/simulated-seconds"
#define ANNOTATION_RERUN_FINISHED "ferry.dev/rerun-finished"
#define ANNOTATION_STALL_TIMEOUT "ferry.dev/stall-timeout"
#define ANNOTATION_RESIZE_INTERVAL "ferry.dev/resize-interval"
#define ANNOTATION_MAX_RECOVERIES "ferry.dev/max-recoveries"
#define ANNOTATION_EXPECTED_RUN_TIME "ferry.dev/expected-run-time"
#define DEFAULT_QUEUE "default"

/* Written by users, on a ConfigMap or Secret: "true" lets it be copied to workers. */
#define LABEL_COPY "ferry.dev/copy"

/* Written by admins, on a ClusterQueue. */
#define ANNOTATION_CLUSTER_SET "ferry.dev/cluster-set"
#define ANNOTATION_MINIMUM_RUN "ferry.dev/min-run-time"
#define ANNOTATION_RESERVE_AFTER "ferry.dev/reserve-after"
#define ANNOTATION_ORDER "ferry.dev/order"
#define ANNOTATION_USAGE_HALF_LIFE "ferry.dev/usage-half-life"

/* Written by admins, on a ClusterQueue or a LocalQueue. */
#define ANNOTATION_BUDGET "ferry.dev/budget-gpu-hours"
#define ANNOTATION_BUDGET_PERIOD "ferry.dev/budget-period"

/* Written by admins, on a WorkerCluster: "true" lets it be deleted while it has jobs. */
#define ANNOTATION_FORGET "ferry.dev/forget"

/* Written by the manager, on a WorkerCluster. */
#define LABEL_CLUSTER_NAME "ferry.dev/name"

/* Written by the manager, on an origin. A user's edits to these are undone. */
#define ANNOTATION_STATE "ferry.dev/state" /* a name from job_state.h */
#define ANNOTATION_MESSAGE                                                                         \
    "ferry.dev/message" /* why it is in that state, where that needs saying */
#define ANNOTATION_CLUSTER "ferry.dev/cluster"
#define ANNOTATION_FINISHED_AT "ferry.dev/finished-at"
#define ANNOTATION_STALE_SINCE "ferry.dev/stale-since" /* when a lost cluster was last heard */
#define ANNOTATION_SIZE "ferry.dev/size" /* an elastic job's pods, and their range: "3 (2-8)" */
#define ANNOTATION_RECOVERIES "ferry.dev/recoveries"

/* An attached cluster shows the job as placed there, but the manager has lost the attempt. */
#define ANNOTATION_AWAITED_CLUSTER "ferry.dev/awaited-cluster"

/* All that the manager writes on an origin, for the inside of a list. */
#define ANNOTATIONS_OF_MANAGER                                                                     \
    ANNOTATION_STATE, ANNOTATION_MESSAGE, ANNOTATION_CLUSTER, ANNOTATION_FINISHED_AT,              \
        ANNOTATION_STALE_SINCE, ANNOTATION_SIZE, ANNOTATION_RECOVERIES, ANNOTATION_AWAITED_CLUSTER

/* Only on an attached cluster's origins. A user's edits to these too are undone. */
#define ANNOTATION_RECORD "ferry.dev/record"   /* see manager/jobs/record.h */
#define ANNOTATION_TICKET "ferry.dev/ticket"   /* see manager/attach/ticket.h */
#define ANNOTATION_READ_AT "ferry.dev/read-at" /* see manager/attach/barrier.h */
#define ANNOTATIONS_OF_CLUSTER ANNOTATION_RECORD, ANNOTATION_TICKET, ANNOTATION_READ_AT

/* On an attached cluster: the webhook's mark on a job, and with "true" a namespace's opt-in. */
#define LABEL_MANAGED "ferry.dev/managed"

/* The stamp on a mirror and its pods. */
#define LABEL_ATTEMPT "ferry.dev/attempt"
#define LABEL_ORIGIN_UID "ferry.dev/origin-uid"
#define LABEL_MANAGER "ferry.dev/manager"
#define LABEL_POD_SET "ferry.dev/pod-set"                    /* pods only */
#define ANNOTATION_ATTEMPT_NUMBER "ferry.dev/attempt-number" /* mirror only */
#define ANNOTATION_PLACEMENT                                                                       \
    "ferry.dev/placement" /* mirror only: what a restored manager adopts                           \
                           */
#define VARIABLE_ATTEMPT "FERRY_ATTEMPT"

/* On a mirror that skips finished work: what it skips, and on Kubernetes how far that has got. */
#define ANNOTATION_FINISHED_WORK "ferry.dev/finished-work"
#define ANNOTATION_RESUMPTION "ferry.dev/resumption"

/* On a mirror whose pods the agent deletes first. No outcome counts after it. */
#define ANNOTATION_STOPPING "ferry.dev/stopping"

/* On a job's own claim, beside LABEL_ORIGIN_UID, unless the job retains it. */
#define LABEL_GOES_WITH_JOB "ferry.dev/goes-with-job"

/* On the Pods and Workloads that the manager serves. The last two are for Pods only. */
#define LABEL_JOB "ferry.dev/job"
#define LABEL_CLUSTER "ferry.dev/cluster"
#define ANNOTATION_REMOTE_NAME "ferry.dev/remote-name" /* if it differs on the worker */

/* On a worker's copy of a ConfigMap or Secret, beside LABEL_MANAGER. */
#define LABEL_COPIED "ferry.dev/copied"
#define ANNOTATION_COPY_OF "ferry.dev/copy-of"   /* the original's UID and resourceVersion */
#define ANNOTATION_REPLACES "ferry.dev/replaces" /* the resourceVersion that it overwrote */

/* The only foreign value of managedBy that every operator accepts. */
#define MANAGED_BY "kueue.x-k8s.io/multikueue"

/* On each object that `ferry move` creates: the UID that it had. */
#define ANNOTATION_MOVED_FROM "ferry.dev/moved-from"
