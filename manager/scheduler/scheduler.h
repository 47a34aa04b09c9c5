/* Decides which waiting job runs where. It does no I/O and reads no clock: facts and the time go
 * in, decisions come out. Arguments are borrowed, and a returned json_t is a new reference. */
#pragma once

#include "common/base/clock.h"
#include "common/model/dismissal.h"
#include "common/model/placement.h"
#include "common/model/report.h"
#include "common/model/shape.h"

struct scheduler;
struct scheduler_shape;
struct scheduler_job;
struct scheduler_attempt;

struct scheduler *scheduler_create(void);
/* Also frees every shape, job and attempt. */
void scheduler_destroy(struct scheduler *scheduler);

/* Configuration: a valid object in its stored version. Kinds that do not bear on scheduling are
 * ignored. No edit or removal evicts anything by itself, unless it asks for a drain. */
void scheduler_set_object(struct scheduler *scheduler, const json_t *object);
void scheduler_remove_object(struct scheduler *scheduler, const json_t *object);

/* Kueue's weighted fair sharing, for every cohort. Off at first. */
void scheduler_set_fair_sharing(struct scheduler *scheduler, bool enabled);
/* Objects name dates, and the scheduler is told of instants: a date is its instant plus `offset`,
 * which is 0 at first. A change costs as much as an edit. */
void scheduler_set_calendar(struct scheduler *scheduler, int64_t offset);

/* What agents report. Jobs go only to a cluster that is online and has a WorkerCluster. */
void scheduler_describe_cluster(struct scheduler *scheduler, const char *cluster,
                                const struct cluster_report *description);
void scheduler_set_online(struct scheduler *scheduler, const char *cluster, bool online);
void scheduler_set_node(struct scheduler *scheduler, const char *cluster,
                        const struct node_report *node);
void scheduler_remove_node(struct scheduler *scheduler, const char *cluster, const char *node);
/* What the manager holds against a node. It outlasts the node's reports and its removal, but not
 * its WorkerCluster. */
enum scheduler_node_standing {
    SCHEDULER_NODE_TRUSTED,
    SCHEDULER_NODE_SUSPECT, /* it is used only by a job that could never start without such nodes */
    SCHEDULER_NODE_EXCLUDED
};

void scheduler_set_node_standing(struct scheduler *scheduler, const char *cluster, const char *node,
                                 enum scheduler_node_standing standing);

/* A node that its cluster has reported. Its texts are valid until the scheduler is next called. */
struct scheduler_node {
    const char *name;
    bool usable; /* ready, and not cordoned */
    struct requests allocatable;
    struct requests free; /* less Ferry's own jobs */
};

void scheduler_node_release(struct scheduler_node *node);
size_t scheduler_count_nodes(struct scheduler *scheduler, const char *cluster);
/* Each is false if there is none. The second goes through a cluster's nodes in no set order, from a
 * `*cursor` of 0, and the nodes may change between calls. */
bool scheduler_find_node(struct scheduler *scheduler, const char *cluster, const char *name,
                         struct scheduler_node *node);
bool scheduler_next_node(struct scheduler *scheduler, const char *cluster, size_t *cursor,
                         struct scheduler_node *node);

/* Drops the nodes that were not set since the cluster last went offline. */
void scheduler_sweep_nodes(struct scheduler *scheduler, const char *cluster);

/* The caller holds a shape until it releases it, which it may do while jobs still use it. Jobs that
 * are alike should share one, so that a try of the first stands for all. */
struct scheduler_shape *scheduler_shape_create(struct scheduler *scheduler,
                                               const struct shape *shape);
void scheduler_shape_release(struct scheduler *scheduler, struct scheduler_shape *shape);

struct scheduler_arrival {
    int64_t id;           /* positive, and rising with age: a lower one was submitted earlier */
    int64_t since;        /* when it began to wait */
    int64_t submitted_at; /* which it keeps through evictions */
    struct run_terms run;
};

/* Adds a waiting job. */
struct scheduler_job *scheduler_job_add(struct scheduler *scheduler, struct scheduler_shape *shape,
                                        const struct scheduler_arrival *arrival);
void scheduler_job_remove(struct scheduler *scheduler, struct scheduler_job *job);
/* The job counts as waiting but is never tried, and its verdict is "Never" with `reason` as the
 * summary. To lift a gate, remove the job and add it again. */
void scheduler_job_gate(struct scheduler *scheduler, struct scheduler_job *job, const char *reason);
/* No time ends such an avoidance, but it does not make the job hopeless. */
#define SCHEDULER_UNTIL_ASKED (CLOCK_NEVER - 1)
/* Keeps the job off a cluster until a time, which may be CLOCK_NEVER or SCHEDULER_UNTIL_ASKED.
 * Users see `reason`. */
void scheduler_job_avoid(struct scheduler *scheduler, struct scheduler_job *job,
                         const char *cluster, int64_t until, const char *reason);
/* Until that time, the node is as if suspect for this job. */
void scheduler_job_avoid_node(struct scheduler *scheduler, struct scheduler_job *job,
                              const char *cluster, const char *node, int64_t until);
/* The job lost its place through no fault of its own. It goes ahead of all of its priority that are
 * not such jobs, and takes a promise without waiting for one. */
void scheduler_job_put_first(struct scheduler *scheduler, struct scheduler_job *job);
/* The job goes to this cluster whenever it can start there, and otherwise wherever else it can. */
void scheduler_job_prefer(struct scheduler *scheduler, struct scheduler_job *job,
                          const char *cluster);
/* True if the job's cluster set has members, and the job avoids each of them for ever. */
bool scheduler_job_is_hopeless(struct scheduler *scheduler, const struct scheduler_job *job);
/* True while the job has a claim that waits for victims. That begins before their evictions are
 * given out, and only a change to the job, its queue or its cluster ends it before they all are. */
bool scheduler_job_preempts(const struct scheduler_job *job);
/* Passes over jobs with an ID up to this one, until it is set back to 0. Begin a pause before any
 * job with a higher ID is added, or else that call looks at every shape. */
void scheduler_pause_through(struct scheduler *scheduler, int64_t id);

/* Charges an attempt that the scheduler did not just decide on: one that was stored or found. It
 * may name queues, flavors, clusters and nodes that are not known. A placement with no ClusterQueue
 * is an orphan: its pods take room but no quota, and it is never evicted. */
struct scheduler_attempt *scheduler_attempt_add(struct scheduler *scheduler,
                                                const struct placement *placement, int64_t job_id,
                                                int64_t placed_at);
/* An opaque pointer that comes back in evictions. */
void scheduler_attempt_set_owner(struct scheduler_attempt *attempt, void *owner);
/* The attempt's live, bound pods. It counts once: those pods where they are, and the rest where its
 * pods last were, or were forecast. */
void scheduler_attempt_set_pods(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                const struct pod_group *groups, size_t count);
/* It has ended or was told to stop, so its quota and room will come free without an eviction. */
void scheduler_attempt_set_stopping(struct scheduler *scheduler, struct scheduler_attempt *attempt);
/* Its end is held up, as by a lost node, so nobody may count on what it holds. A preemptor that was
 * waiting for that looks for other victims. For an attempt that runs, it applies only to the pods
 * that are leaving at the time of the call: the attempt may shrink further, but does not grow. That
 * lapses when it begins to stop. */
void scheduler_attempt_set_stuck(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                 bool stuck);
/* Charges it afresh, after a change to its pod sets' `released` or `leaving`; the sets themselves
 * must be the same. Pods that are leaving will come free without an eviction. Call
 * scheduler_attempt_set_pods() next. */
void scheduler_attempt_recharge(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                const struct placement *placement);

struct scheduler_resizing {
    const struct placement *placement;
    const struct scheduler_shape *shape; /* its job's */
    int64_t not_before;                  /* a preemptor that a shrink would serve waits for this */
    bool may_grow;
    /* NULL, or one for each pod set, of the pods that were last given to
     * scheduler_attempt_set_pods(). Without one, a set is expected to empty its newest nodes. */
    const struct dismissal_order *orders;
};

/* Lets an attempt be resized once, on these terms in place of any earlier; or with NULL, no more.
 * The scheduler keeps what it needs of them. After that resize it treats `not_before` as
 * CLOCK_NEVER until it is given new terms: a preemptor still counts on a shrink, and waits. An
 * attempt that has no terms can only be evicted whole. One whose pod sets take turns
 * is never resized. */
void scheduler_attempt_allow_resize(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                    const struct scheduler_resizing *terms);
/* Its cluster refused it, or its pods found no nodes. If it preempted in order to start, its job
 * must wait before it does so again. */
void scheduler_attempt_note_false_start(struct scheduler *scheduler,
                                        const struct scheduler_attempt *attempt, int64_t now);
/* Frees the attempt, its quota and its room. */
void scheduler_attempt_remove(struct scheduler *scheduler, struct scheduler_attempt *attempt);

/* An attempt ran to its own end, which says how long its like will run. Of the placement, this
 * reads the namespace, the queue, the run time, and each pod set's numbers and requests. After a
 * start, repeat the recent ones, oldest first. */
void scheduler_learn(struct scheduler *scheduler, const struct placement *placement,
                     int64_t ran_for);

struct scheduler_decision {
    enum {
        SCHEDULER_PLACE,
        SCHEDULER_PREEMPT,
        SCHEDULER_DRAIN,
        /* `owner`'s attempt is already charged for `placement`, which is the one that it had with
         * new counts, `grown`, `released`, `leaving`, nodes and steering. `job_id` is 0 if it
         * grows. */
        SCHEDULER_RESIZE
    } type;
    /* The job placed, whose scheduler_job is now freed; or the preemptor. */
    int64_t job_id;
    /* A new attempt, already charged; or the one to evict, already marked as stopping. */
    struct scheduler_attempt *attempt;
    void *owner;                /* of the attempt to evict */
    struct placement placement; /* of the new attempt; the caller releases it */
    char message[256];          /* why the attempt is evicted or resized */
};

/* Makes the next decision, with bounded work. False when there is none for now: call again after
 * any change, or at scheduler_wake_time(), which is not after `now` if work was left over. */
bool scheduler_decide(struct scheduler *scheduler, int64_t now,
                      struct scheduler_decision *decision);
/* CLOCK_NEVER if only a change can lead to a decision. */
int64_t scheduler_wake_time(const struct scheduler *scheduler);

/* All the work done so far, in units of a few nanoseconds. It is what bounds each call. */
int64_t scheduler_work(const struct scheduler *scheduler);

/* Why a waiting job waits, or what would happen to a new job of this shape. Changes nothing.
 *
 *   {"verdict": "Fits" | "NotNow" | "Never", "summary": "one sentence", "details": ["sentence"],
 *    "clusters": [{"name": "a", "reason": "sentence"}],
 *    "placement": {..}}                                   with "Fits" */
json_t *scheduler_explain_job(struct scheduler *scheduler, const struct scheduler_job *job,
                              int64_t now);
json_t *scheduler_explain_shape(struct scheduler *scheduler, const struct shape *shape,
                                struct run_terms run, const char *gate, int64_t now);
/* True exactly when that verdict would be "Never", and then the caller frees `*summary`, which is
 * otherwise NULL. Cheap enough for every submit. In both, `gate` may be NULL. */
bool scheduler_shape_is_hopeless(struct scheduler *scheduler, const struct shape *shape,
                                 const char *gate, int64_t now, char **summary);

/* Appends findings on the queues, and on what their clusters lack; see common/model/checkup.h. */
void scheduler_check_up(struct scheduler *scheduler, json_t *findings);

/* What the ClusterSet behind a ClusterQueue says about a silent cluster. */
struct scheduler_loss_policy {
    bool requeue;
    bool requeue_for_node; /* a pod on a lost node need not be confirmed dead */
    int64_t lost_after;
};
struct scheduler_loss_policy scheduler_loss_policy(struct scheduler *scheduler,
                                                   const char *cluster_queue);

/* Calls `visit` with the live status of each queue, cohort, cluster and set whose status may have
 * changed since the last call, or that was set since then. `namespace` is "" for cluster-wide
 * kinds. Conditions have type, status, reason and message; the caller adds the times. `visit` may
 * change `status`, and must not call the scheduler. It is called at most `limit` times, and the
 * result is true if more are due. */
bool scheduler_collect_statuses(struct scheduler *scheduler, size_t limit,
                                void (*visit)(void *context, const char *kind,
                                              const char *namespace, const char *name,
                                              json_t *status),
                                void *context);
/* Has that WorkerCluster's status offered again. */
void scheduler_touch_status(struct scheduler *scheduler, const char *cluster);
