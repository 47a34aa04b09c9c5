/* The state that the scheduler's files share. Nothing outside this folder includes it.
 *
 *   facts.c, queues.c      stored configuration, and what is derived from it after each edit
 *   cluster_sets.c         the same, for which clusters serve a queue
 *   waiting.c, agenda.c    waiting jobs in lines, and which line is tried next
 *   attempts.c             what runs
 *   search.c, flavors.c    one job's flavors, size and cluster, on top of quota.c and packing.c
 *   preemption.c, claims.c what is done for a job that does not fit; setbacks.c limits it
 *   scheduler.c            the decision loop
 *   explain*.c, status.c   what users see */
#pragma once

#include "common/base/clock.h"
#include "manager/scheduler/booking.h"
#include "manager/scheduler/heap.h"
#include "manager/scheduler/packing.h"
#include "manager/scheduler/scheduler.h"

enum object_kind {
    KIND_NAMESPACE,
    KIND_PRIORITY_CLASS,
    KIND_WORKLOAD_PRIORITY_CLASS,
    KIND_FLAVOR,
    KIND_COHORT,
    KIND_CLUSTER_QUEUE,
    KIND_LOCAL_QUEUE,
    KIND_WORKER_CLUSTER,
    KIND_CLUSTER_SET,
    KIND_ADMISSION_CHECK,
    KIND_MULTIKUEUE_CONFIG,
    KIND_MULTIKUEUE_CLUSTER,
    KIND_COUNT
};

enum strategy {
    STRATEGY_SPREAD,
    STRATEGY_PACK,
    STRATEGY_ORDERED
};

struct cluster_set {
    char *title; /* for messages: "ClusterSet training" */
    enum strategy strategy;
    struct scheduler_loss_policy loss;
    ARRAY(struct capacity *) members; /* those that have a WorkerCluster */
    json_t *missing;                  /* the names of the rest */
};

struct group_flavor {
    const json_t *object;
    struct quota **quotas; /* one for each covered resource */
};

struct resource_group {
    const json_t *resources;
    ARRAY(struct group_flavor) flavors;
};

enum preemption_policy {
    PREEMPT_NEVER,
    PREEMPT_LOWER,
    PREEMPT_LOWER_OR_NEWER,
    PREEMPT_ANY
};

/* All that is read from a ClusterQueue object but its quotas. */
struct queue_rules {
    const json_t *object;       /* NULL if it is only named by an attempt or a LocalQueue */
    char *problem;              /* why it admits nothing, or NULL */
    const char *problem_reason; /* the same for a condition */
    const struct cluster_set *set;
    ARRAY(struct resource_group) groups;
    bool strict;
    bool held;
    bool draining;
    bool search_past_borrowing;
    bool stop_at_preemption;
    bool prefer_preemption;
    enum preemption_policy within_queue;
    enum preemption_policy reclaim;
    int64_t borrow_threshold; /* the highest priority preempted while borrowing, or INT64_MIN */
    int64_t minimum_run;
    int64_t reserve_after;
};

/* Where a line stands on its queue's agenda; see agenda.c. */
enum line_stage {
    LINE_NEW,
    LINE_FAILED,
    LINE_UNSWEPT,
    LINE_SWEPT,
    LINE_DORMANT,
    LINE_STAGES
};

struct queue {
    struct account account;
    struct queue_rules rules;
    struct heap attempts; /* lowest priority first */
    size_t waiting;
    bool status_changed;
    LIST_ENTRY(queue) changed_link;
    size_t claim_count;        /* of its preemptors */
    struct claim *reservation; /* for a job that has waited too long */

    struct heap lines[LINE_STAGES];
    struct heap_item turn;  /* in the scheduler's `turns` or `borrowers` */
    struct heap_item timer; /* in its `timers` */
    int64_t alarm;
    int64_t sweep_at;
    int64_t sweep_budget;
    int patience;
    bool sweep_again;
    bool wants_room;
    LIST_ENTRY(queue) room_link;
};

struct local_queue {
    char *namespace;
    char *name;
    struct account usage; /* only its quotas' usage is used */
    size_t waiting;
    size_t attempts;
    size_t shapes;
    bool status_changed;
    LIST_ENTRY(local_queue) changed_link;
};

struct avoidance {
    char *cluster;
    char *reason;
    int64_t until;
};

/* See setbacks.h. */
struct setbacks {
    int count;
    int64_t latest;
    bool has_preempted; /* since the latest */
};

/* Waiting jobs that differ only in age, so that if the first does not fit then none does. A job
 * that avoids or prefers a cluster, has a claim or has had setbacks is in a line of its own. */
struct line {
    struct heap_item order; /* by priority and first job, but a preemptor goes first */
    struct scheduler_shape *shape;
    struct heap jobs;
    struct heap paused;
    struct queue *listed_in; /* NULL while it is on no agenda */
    ARRAY(struct avoidance) avoidances;
    char *gate; /* why it is never tried, or NULL */
    char *home; /* the cluster that it prefers, or NULL */
    struct claim *claim;
    struct setbacks setbacks;
    uint64_t possible_in; /* the last layout in which it was known to fit an empty fleet */
    LIST_ENTRY(line) link;
};

struct scheduler_shape {
    char *key;
    json_t *source;
    struct gang demand;
    json_t *cluster_selector; /* NULL for none */
    size_t references;
    struct local_queue *local;
    struct line common;
    LIST_HEAD(, line) lines;
    size_t waiting;

    /* These follow the configuration. */
    struct queue *queue; /* NULL if its LocalQueue is missing */
    int32_t priority;
    const char
        *workers_class; /* a PriorityClass that the manager lacks, so its cluster must have */
    char *problem;      /* why it is not tried, or NULL */
    bool held;          /* the problem is only a stop policy */
};

struct scheduler_job {
    struct heap_item order; /* the key is its ID */
    struct line *line;
    int64_t since;
};

/* Quota and room held for a job that still waits. */
struct claim {
    struct booking booking;
    struct line *line;
    struct queue *queue;
    bool preempting; /* it waits for victims; otherwise it is its queue's reservation */
    bool borrows;
    bool quota_only;   /* a reservation that holds no room yet */
    size_t assignment; /* the plan that was booked */
    struct packing packing;
    uint64_t configuration;
    LIST_ENTRY(claim) link;
};

struct scheduler_attempt {
    struct booking booking;
    struct heap_item order;
    struct queue *queue; /* NULL for an orphan */
    struct local_queue *local;
    json_t *forecast; /* the placement's pod sets, with only name, requests and nodes */
    int32_t priority; /* as placed, or its class's if that has since risen */
    enum object_kind class_kind;
    char *class_name; /* NULL if it names none */
    int64_t job_id;
    int64_t placed_at;
    struct setbacks setbacks;
    void *owner;
    bool stopping;
    LIST_ENTRY(scheduler_attempt) link;

    /* Set from the choice to evict it until the caller has been told. */
    char *eviction;
    int64_t preemptor; /* 0 for a drain */
    TAILQ_ENTRY(scheduler_attempt) eviction_link;
};

struct scheduler {
    struct map *objects[KIND_COUNT]; /* by name, or "namespace/name" */
    struct map *clusters;
    struct map *queues;
    struct map *local_queues;
    struct map *cohorts; /* of struct account */
    struct map *sets;    /* by title */
    struct cluster_set *fleet;
    struct map *shapes;
    struct map *setbacks; /* of victims that are stopping, by job ID */
    int32_t default_priority;
    bool fair_sharing;
    int64_t paused_through;

    /* Changes that the next call has yet to act on. */
    bool configuration_changed;
    bool layout_changed;
    bool room_freed;
    bool drain_due;
    uint64_t configuration; /* both count changes */
    uint64_t layout;

    int64_t now;
    int64_t work; /* roughly in nodes looked at */
    struct heap turns;
    struct heap borrowers;
    struct heap timers;
    LIST_HEAD(, queue) room_waiters;
    LIST_HEAD(, claim) preemptors;
    LIST_HEAD(, claim) reservations;
    TAILQ_HEAD(, scheduler_attempt) evictions;

    bool all_statuses_changed;
    json_t *touched; /* [kind, key] of the objects set since statuses were collected */
    LIST_HEAD(, queue) changed_queues;
    LIST_HEAD(, local_queue) changed_local_queues;
};

/* facts.c */

const char *facts_kind_name(enum object_kind kind);
const json_t *facts_get(const struct scheduler *scheduler, enum object_kind kind, const char *key);
const json_t *facts_local_queue(const struct scheduler *scheduler, const struct local_queue *local);
/* The class that a shape or placement names, or NULL. */
const char *facts_priority_class(const json_t *owner, enum object_kind *kind);
/* The priority that a class gives, or the default if `name` is NULL. False if it does not exist. */
bool facts_priority(const struct scheduler *scheduler, enum object_kind kind, const char *name,
                    int32_t *priority);
/* Each makes what is missing. It lives until a refresh finds it unused. */
struct capacity *facts_cluster(struct scheduler *scheduler, const char *name);
struct local_queue *facts_use_local_queue(struct scheduler *scheduler, const char *namespace,
                                          const char *name);
/* Brings all that is derived up to date with the objects and nodes. */
void facts_refresh(struct scheduler *scheduler);
void facts_release(struct scheduler *scheduler);

/* cluster_sets.c */

void cluster_sets_rebuild(struct scheduler *scheduler);
void cluster_sets_release(struct scheduler *scheduler);
/* `kind` is KIND_CLUSTER_SET or KIND_MULTIKUEUE_CONFIG. NULL if there is no such object. */
const struct cluster_set *cluster_sets_find(const struct scheduler *scheduler,
                                            enum object_kind kind, const char *name);
/* The set that an AdmissionCheck stands for; else NULL, and `*problem` is to be freed. */
const struct cluster_set *cluster_sets_of_check(const struct scheduler *scheduler, const char *name,
                                                char **problem);

/* queues.c */

struct queue *queues_use(struct scheduler *scheduler, const char *name);
struct queue *queue_of(struct account *account);
void queues_rebuild(struct scheduler *scheduler);
void queues_release(struct scheduler *scheduler);
bool queue_may_preempt(const struct queue *queue);
/* The group that covers a resource and its position there, or NULL. */
const struct resource_group *queue_find_group(const struct queue *queue, const char *resource,
                                              size_t *position);

/* waiting.c */

/* Finds the shape's queue and priority, and puts its lines on that queue's agenda. */
void waiting_route(struct scheduler *scheduler, struct scheduler_shape *shape);
/* The first job that is not paused, or NULL. */
struct scheduler_job *line_first_job(const struct line *line);
/* The line's reason for keeping off a cluster at that time, or NULL. */
const struct avoidance *line_avoidance(const struct line *line, const struct capacity *cluster,
                                       int64_t now);
/* Gives the job a line of its own if it has none. */
struct line *waiting_isolate(struct scheduler *scheduler, struct scheduler_job *job);
void waiting_release(struct scheduler *scheduler);

/* attempts.c */

/* Marks an attempt as stopping, and takes over `message` to tell the caller later. */
void attempts_evict(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                    int64_t preemptor, char *message);
bool attempts_next_eviction(struct scheduler *scheduler, struct scheduler_decision *decision);
void attempts_drain(struct scheduler *scheduler);
void attempts_follow_classes(struct scheduler *scheduler);
void attempts_release(struct scheduler *scheduler);

/* status.c */

/* Either may be NULL. */
void status_note_change(struct scheduler *scheduler, struct queue *queue,
                        struct local_queue *local);
