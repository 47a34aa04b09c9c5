/* Fitting a gang onto one cluster's nodes: first fit, in the order that the nodes were reported. */
#pragma once

#include "manager/scheduler/cluster.h"
#include "manager/scheduler/gang.h"

/* What a choice of flavors adds to one pod set. */
struct confinement {
    ARRAY(const json_t *) flavors; /* ResourceFlavor objects */
    struct buffer key;             /* see capacity_verdicts() */
};

struct packing_request {
    const struct gang *demand;
    const struct confinement *confinements; /* one for each pod set */
    int64_t size;
    enum room_view view;
    bool grow;           /* may use the nodes that an autoscaler could add */
    bool use_down_nodes; /* to learn whether it could fit some day */
    bool prefer;         /* treat a preferred topology as required */
    bool emptiest_first;
    bool diagnose; /* fill in the shortfall, at some cost in time */
};

struct spot {
    uint32_t slot;
    uint32_t pod_set;
    int64_t pods;
};

/* Start from zero. One may be used for many calls. */
struct packing {
    ARRAY(struct spot) spots;
    bool prefer; /* as in the request that gave these spots */
    /* After a failure: the pod set that found too little room, and the most pods that it found. */
    size_t short_pod_set;
    int64_t short_found;
};

/* Changes no room. Adds the number of nodes that it looked at to `*work`. */
bool packing_find(struct packing *packing, struct capacity *cluster,
                  const struct packing_request *request, int64_t *work);
void packing_release(struct packing *packing);

enum node_verdict {
    NODE_UNJUDGED,
    NODE_SUITS,
    NODE_AILING, /* it will suit once the taints of its condition have gone */
    NODE_WRONG_FLAVOR,
    NODE_WRONG_LABELS,
    NODE_TAINTED
};

/* Whether a pod may run on the node at all, with the cluster's overrides applied. */
enum node_verdict packing_judge_node(const struct capacity *cluster, const struct node *node,
                                     const struct pod_set *set,
                                     const struct confinement *confinement);

/* The priority below which placeholders give way to the set's pods on this cluster, whose overrides
 * may change it. For ROOM_EMPTY, which has none, it is above them all. */
int32_t packing_outranks(const struct capacity *cluster, const struct pod_set *set,
                         enum room_view view);
/* True if the room that placeholders take on this node is not to be had by such pods. */
bool packing_placeholders_stay(const struct capacity *cluster, uint32_t slot, int32_t outranks);
