/* A cluster of made-up nodes that runs nothing, for trying out quota and for benchmarks. A job's
 * annotations say how it goes, and a file may say which nodes are at fault. */
#pragma once

#include "worker-agent/backend/backend.h"

struct event_base;

enum {
    SIMULATED_NODE_LIMIT = 100000
};

/* Nothing is borrowed past simulated_backend_create(). */
struct simulated_options {
    int64_t nodes;         /* --nodes */
    const char *resources; /* --node-resources: "cpu=64,memory=512Gi"; NULL for a default */
    const char *labels;    /* --node-labels: "key=value,key=value", or NULL */
    const char *taints;    /* --node-taints: "key=value:NoSchedule,key:NoExecute", or NULL */
    const char *faults;    /* --node-faults: the file that node_faults.h reads, or NULL */
};

struct backend *simulated_backend_create(struct event_base *loop,
                                         const struct simulated_options *options,
                                         struct error *error);
