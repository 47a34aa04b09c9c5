/* Which clusters serve a queue: a ClusterSet, a MultiKueueConfig, or the whole fleet. */
#pragma once

#include "manager/scheduler/configuration/settings.h"
#include "manager/scheduler/nodes/capacity.h"
#include "manager/scheduler/support/array.h"

enum strategy {
    STRATEGY_SPREAD,
    STRATEGY_PACK,
    STRATEGY_ORDERED
};

struct cluster_set {
    char *title; /* for messages: "ClusterSet training" */
    bool is_fleet;
    enum strategy strategy;
    bool requeue_lost;
    bool requeue_for_node;
    int64_t lost_after;
    ARRAY(struct capacity *) members; /* those that have a WorkerCluster */
    ARRAY(char *) missing;            /* the names of the rest */
};

size_t cluster_set_count_online(const struct cluster_set *set);

struct cluster_sets;

/* The sets as they are now. `clusters` holds each struct capacity by name. */
struct cluster_sets *cluster_sets_create(const struct settings *settings,
                                         const struct map *clusters);
/* Accepts NULL. */
void cluster_sets_destroy(struct cluster_sets *sets);

const struct cluster_set *cluster_sets_fleet(const struct cluster_sets *sets);
/* `kind` is KIND_CLUSTER_SET or KIND_MULTIKUEUE_CONFIG. NULL if there is no such object. */
const struct cluster_set *cluster_sets_find(const struct cluster_sets *sets, enum object_kind kind,
                                            const char *name);
/* The set that an AdmissionCheck stands for; else NULL, and `*problem` is to be freed. */
const struct cluster_set *cluster_sets_of_check(const struct cluster_sets *sets, const char *name,
                                                char **problem);
