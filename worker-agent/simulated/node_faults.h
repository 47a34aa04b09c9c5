/* What is wrong with a simulated cluster's nodes, by a file that may change while the agent runs.
 * Each of its lines is NODE FAULT [DELAY]. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"

#define SIMULATED_NODE_PREFIX "node-"

struct event_base;
struct node_faults;

enum node_fault_kind {
    NODE_FAULT_NONE,
    NODE_FAULT_CRASH,  /* its pods fail, and nothing shows that the node is to blame */
    NODE_FAULT_DEVICE, /* its pods fail, and it reports an unhealthy device */
    NODE_FAULT_LOST,
    NODE_FAULT_DELETED
};

struct node_fault {
    enum node_fault_kind kind;
    int64_t delay; /* how long a pod runs there before it fails */
    int64_t since; /* monotonic */
};

struct node_faults_listener {
    void *context;
    void (*node_changed)(void *context, const char *name);
    /* Follows the calls for the nodes of one edit. */
    void (*edited)(void *context);
};

/* The first reading must succeed. A later one that fails is logged, and changes nothing. */
struct node_faults *node_faults_watch(struct event_base *loop, const char *path, int64_t node_count,
                                      struct node_faults_listener listener, struct error *error);
/* These two accept NULL, which is a cluster with no faults. */
void node_faults_destroy(struct node_faults *faults);
struct node_fault node_faults_get(const struct node_faults *faults, const char *node);

/* Whether a cluster of that many nodes has one of this name. */
bool node_faults_names_node(const char *name, int64_t node_count);
