/* Where an attempt runs and what it is charged: one decision of the scheduler, complete enough to
 * charge the attempt again after a restart.
 *
 * A value owns all that it points to, and starts from {0}. A text that is not set is NULL. Copies
 * and encoded forms share its JSON members, so replace one rather than edit it. */
#pragma once

#include "common/model/demand.h"
#include "common/model/run_time.h"

struct flavor_choice {
    char *resource;
    char *flavor;
};

struct node_share {
    char *node;
    int64_t pods;
};

struct pod_set_placement {
    char *name;
    int64_t count;
    int64_t minimum_count;
    struct requests requests; /* of one pod */
    struct flavor_choice *flavors;
    size_t flavor_count;
    bool starts_later;     /* as in the demand */
    json_t *node_selector; /* both are to be added to the pods, and may be NULL */
    json_t *tolerations;
    struct node_share *nodes; /* the forecast; there may be none */
    size_t node_count;
    struct stage_span stages;      /* as in the demand */
    struct separation *separation; /* as in the demand */
    bool resizable;                /* the demand gives it a growth limit */

    /* These change while the attempt runs. */
    int64_t grown;    /* of `count`: the pods above the number that it was admitted with */
    int64_t released; /* of `count`: the pods that it has no more use for */
    int64_t leaving;  /* besides `count`: the pods that a shrink has yet to end */

    /* The adapter adds these. */
    int64_t completions; /* for adapter_pods_wanted(); 0 if the work's end cannot be known */
    char *essential_pod; /* the name of one that the others cannot work without, if there is one */
};

/* How many pods it holds quota and room for. */
static inline int64_t pod_set_placement_charged(const struct pod_set_placement *set)
{
    return set->count - set->released + set->leaving;
}

/* What the worker's scheduler is told of the nodes. Both may be NULL. */
struct steering {
    /* By pod set, the values of the label kubernetes.io/hostname that its pods should prefer. */
    json_t *preferred;
    json_t *barred; /* the names of the nodes that no pod may use */
};

/* A ConfigMap or Secret that goes with the job. */
struct placement_copy {
    char *kind;
    char *name;
};

struct placement {
    char *cluster;
    char *cluster_queue; /* NULL for an orphan, whose pods take room but no quota */
    char *namespace;
    char *queue;
    int32_t priority;
    char *workload_priority_class; /* both as in the shape */
    char *priority_class;
    json_t *overrides; /* the WorkerCluster's, or NULL */
    struct pod_set_placement *pod_sets;
    size_t pod_set_count;
    struct steering steering; /* it goes into the mirror, and so is not encoded */
    int64_t generation;       /* how often the attempt has been resized */
    struct run_time run_time; /* as its job gave it, or as it was learned */
    int64_t expected_end;     /* when it was placed, on the manager's steady clock; 0 if unknown */

    /* The manager adds these to the scheduler's decision. */
    struct placement_copy *copies;
    size_t copy_count;
    char *claims_owner;    /* the origin's UID, if the attempt makes claims that go with the job */
    int64_t skipped_pods;  /* that earlier attempts finished */
    int64_t stall_timeout; /* how long all of its pods may be silent; 0 for no limit */
    int64_t resize_interval; /* the least time between resizes, if a pod set is resizable */
};

void placement_release(struct placement *placement);
/* The sum of its pod sets' counts. */
int64_t placement_count_pods(const struct placement *placement);
struct placement placement_copy(const struct placement *placement);
/* NULL if there is none. */
const struct pod_set_placement *placement_find_pod_set(const struct placement *placement,
                                                       const char *name);
/* The form in which it is stored, served, sent and stamped on a mirror. The first gives a new
 * reference. The second makes what it can of anything, since a stamp may have been edited. */
json_t *placement_encode(const struct placement *placement);
struct placement placement_decode(const json_t *encoded);
