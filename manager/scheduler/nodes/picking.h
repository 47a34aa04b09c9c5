/* Picking whole nodes of one cluster that are to be set aside from some time on. */
#pragma once

#include "manager/scheduler/nodes/node_set.h"

/* So many nodes, or as many as have these resources between them. */
struct node_need {
    int64_t nodes;
    struct requests resources;
};

bool node_need_is_met(const struct node_need *need);

/* For each slot, when Ferry's attempts should have left the node. Past its end, they have. */
typedef ARRAY(int64_t) time_list;

struct picking_request {
    const struct node_set *eligible;
    const struct node_set *incumbent; /* picked before */
    const struct node_set *overrun;   /* those of them that will not be free in time */
    const struct node_set *contested; /* set aside for something else for part of the time */
    const time_list *free_at;
    int64_t needed_at;
    const json_t *resources; /* an array: the nodes should have these devices, and no others */
    const json_t *tolerations;
    size_t limit;
};

struct picking {
    slot_list slots; /* the caller frees the items */
    size_t incumbents;
    uint32_t unfitness; /* of the worst: its untolerated taints, and its wrong devices */
    bool hindered;      /* one is contested, or will not be free in time */
    int64_t free_at;    /* `needed_at` at the earliest */
};

/* Takes the fittest nodes first, then those that are not contested, then those that will be free in
 * time, then the incumbents, then the first to come free. It lowers `need` by what they have. */
struct picking picking_take(const struct capacity *cluster, const struct picking_request *request,
                            struct node_need *need, int64_t *work);
