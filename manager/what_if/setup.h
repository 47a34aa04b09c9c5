/* What a trace is played on: queues and other objects, and a fleet. */
#pragma once

#include "common/base/map.h"
#include "common/document/findings.h"
#include "common/model/report.h"

enum {
    SETUP_NODE_LIMIT = 200000
};

struct setup_cluster {
    struct node_report *nodes;
    size_t node_count;
    size_t capacity;
};

/* Start from `SCOPED(setup_release) struct setup setup = setup_create();`. */
struct setup {
    json_t *objects;      /* valid and in their stored versions, by "KIND/NAMESPACE/NAME" */
    struct map *clusters; /* of struct setup_cluster, by name */
    bool fair_sharing;
    int64_t start_date; /* of the trace's time 0 */
};

struct setup setup_create(void);
struct setup setup_copy(const struct setup *setup);
void setup_release(struct setup *setup);

/* Checks the object and fills in its defaults, in place, as a manager would. It replaces any other
 * of its name. Without a namespace it is in "default", and a Namespace need not be given. */
int setup_add_object(struct setup *setup, json_t *object, struct findings *findings,
                     struct error *error);
/* NULL if there is none. `namespace` is "" for a cluster-wide kind. */
json_t *setup_find_object(const struct setup *setup, const char *kind, const char *namespace,
                          const char *name);

/* Each adds the cluster if it is new, with a WorkerCluster unless it has one. The nodes are ready
 * copies of the one given. The second names them as a simulated agent would: node-0, node-1. */
int setup_add_node(struct setup *setup, const char *cluster, const struct node_report *node,
                   struct error *error);
int setup_add_nodes(struct setup *setup, const char *cluster, const struct node_report *like,
                    int64_t count, struct error *error);
/* One with the resources that most of its nodes have, or most of those with GPUs. NULL if none. */
const struct node_report *setup_typical_node(const struct setup_cluster *cluster);
/* The last of those with the resources of the typical node. */
int setup_remove_nodes(struct setup_cluster *cluster, int64_t count, struct error *error);
/* It stays, with no nodes. */
void setup_empty_cluster(struct setup *setup, const char *cluster);

/* Those that have nodes. */
size_t setup_count_clusters(const struct setup *setup);
size_t setup_count_nodes(const struct setup *setup);
/* What the nodes with these labels, which may be NULL, have together. A new ResourceList. */
json_t *setup_sum_resources(const struct setup *setup, const json_t *labels);
int64_t setup_count_gpus(const struct setup *setup);
