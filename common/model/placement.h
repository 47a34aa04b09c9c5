/* Where an attempt runs and what it is charged: one decision of the scheduler, complete enough to
 * charge the attempt again after a restart.
 *
 * A value owns all that it points to, and starts from {0}. A text that is not set is NULL. Copies
 * and encoded forms share its JSON members, so replace one rather than edit it. */
#pragma once

#include "common/model/demand.h"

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
    /* Counts the times that it has changed while its attempt ran. The scheduler takes a later one
     * in place of an earlier. */
    int64_t generation;
    int64_t expected_end; /* on the manager's steady clock, from its time limits; 0 if unknown */

    /* The manager adds these to the scheduler's decision. */
    struct placement_copy *copies;
    size_t copy_count;
    char *claims_owner;   /* the origin's UID, if the attempt makes claims that go with the job */
    int64_t skipped_pods; /* that earlier attempts finished */
};

void placement_release(struct placement *placement);
struct placement placement_copy(const struct placement *placement);
/* NULL if there is none. */
const struct pod_set_placement *placement_find_pod_set(const struct placement *placement,
                                                       const char *name);
/* The form in which it is stored, served, sent and stamped on a mirror. The first gives a new
 * reference. The second makes what it can of anything, since a stamp may have been edited. */
json_t *placement_encode(const struct placement *placement);
struct placement placement_decode(const json_t *encoded);
