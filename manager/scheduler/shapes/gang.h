/* A demand in the form that a search uses. It borrows from the demand that it was read from. */
#pragma once

#include "common/model/demand.h"
#include "manager/scheduler/support/stages.h"
#include "manager/scheduler/support/tally.h"

struct pod_request {
    const char *resource;
    int64_t amount;
};

struct pod_set {
    const struct pod_set_demand *source;
    int64_t minimum;
    int64_t most;
    struct pod_request *requests; /* none is zero, and the last is one of "pods" */
    size_t request_count;
    int32_t outranks; /* its pods preempt a cluster's own whose priority is below this */
    uint32_t bit;     /* by which the separations of its job know it */
};

struct gang {
    struct pod_set *pod_sets;
    size_t count;
    const struct topology_request *topology;
    struct stages stages;
    bool elastic;
    bool prefers_topology;
    int64_t full_size; /* sizes run from 0, every pod set at its minimum, up to this */
};

/* Leaves each `outranks` at 0. */
void gang_read(struct gang *gang, const struct demand *demand);
void gang_release(struct gang *gang);
/* Lets a set start with more pods than it asks for. */
void gang_raise(struct gang *gang, size_t pod_set, int64_t most);

/* False for an amount of zero, and for "pods", of which every pod takes one. */
bool gang_counts_request(const struct resource_amount *request);

/* How many pods of one set need room at a size, and how many are charged to quota. */
int64_t gang_pods(const struct gang *gang, size_t pod_set, int64_t size);
int64_t gang_charged_pods(const struct gang *gang, size_t pod_set, int64_t size);
