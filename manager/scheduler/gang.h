/* A shape's pod sets in the form that searches use. It borrows from the JSON that it was read from.
 */
#pragma once

#include "manager/scheduler/tally.h"

struct request {
    const char *resource;
    int64_t amount;
};

struct topology {
    const char *level; /* a node label, or NULL */
    bool required;
};

struct pod_set {
    const json_t *source;
    const char *name;
    int64_t count;
    int64_t minimum;
    struct request *requests; /* per pod; none is zero, and the last is one of "pods" */
    size_t request_count;
    int32_t outranks; /* its pods preempt a cluster's own whose priority is below this */
    struct topology topology;
    json_t *implied_tolerations; /* see taints_implied_tolerations() */
    char *constraints;           /* all that decides which nodes suit it, as a cache key */
};

struct gang {
    struct pod_set *pod_sets;
    size_t count;
    struct topology topology;
    bool elastic;
    bool prefers_topology;
    int64_t full_size; /* sizes run from 0, every pod set at its minimum, up to this */
};

void gang_read(struct gang *demand, const json_t *shape);
void gang_release(struct gang *demand);

/* How many pods of one set need room at a size, and how many are charged to quota. */
int64_t gang_pods(const struct gang *demand, size_t pod_set, int64_t size);
int64_t gang_charged_pods(const struct gang *demand, size_t pod_set, int64_t size);
