/* Fitting a gang onto one cluster's nodes. Whether it fits is found by first fit, in the order that
 * the nodes were reported, which is quick. Only the plan that is chosen is worth a best fit. */
#pragma once

#include "manager/scheduler/nodes/holdings.h"
#include "manager/scheduler/nodes/suitability.h"

struct spot {
    uint32_t slot;
    uint32_t pod_set;
    int64_t pods;
};

typedef ARRAY(struct spot) spot_list;

struct packing_request {
    const struct gang *gang;
    struct suitability *const *suitabilities; /* one for each pod set */
    int64_t size;
    enum room_view view;
    bool grow; /* may use the nodes that an autoscaler could add */
    enum horizon horizon;
    bool prefer; /* treat a preferred topology as required */
    bool emptiest_first;
    /* Take first the nodes that are kept for the job, then those that it does not doubt, then those
     * with the fewest sorts of device that the pod has no use for, then those that hold its other
     * stages, then those that it would keep busy for the least extra time, then the fullest. */
    bool best_fit;
    int64_t starts_at; /* both are for that; a length of 0 is not known */
    int64_t length;
    bool counts_choices; /* see struct packing_waste */
    uint32_t first_slot; /* a hint: a search of the whole cluster finds no room before this one */
    bool diagnose;       /* fill in the shortfall, at some cost in time */
    bool ignores_separation;
    /* Unless a topology binds: only these nodes, in this order. One may be listed twice. */
    const slot_list *among;
    const spot_list *beside; /* the pods that the job has already, or NULL */
};

/* What a best fit costs other jobs, summed over its nodes. Less is better, member by member. */
struct packing_waste {
    uint64_t drawbacks;
    double extension;
    double slack;   /* room for more such pods that is left beside them */
    size_t choices; /* the nodes that had room: a cluster with many should be left to larger jobs */
};

/* Start from zero. One may be used for many calls. */
struct packing {
    spot_list spots;
    bool prefer;    /* as in the request that gave these spots */
    bool reordered; /* the pod sets did not fit in their own order */
    struct packing_waste waste;
    /* After a failure: the pod set that found too little room, and the most pods that it found. */
    size_t short_pod_set;
    int64_t short_found;
};

/* Changes no room. Adds the number of nodes that it looked at to `*work`. */
bool packing_find(struct packing *packing, struct capacity *cluster,
                  const struct packing_request *request, int64_t *work);
void packing_release(struct packing *packing);

/* The room that the spots take, at its peak over these stages. The caller releases it. */
holding_list packing_holdings(const spot_list *spots, struct capacity *cluster,
                              const struct gang *gang, struct stage_span stages);

/* The copy has its spots in the order of their slots. */
void packing_copy(struct packing *to, const struct packing *from);
/* Whether such a copy has a spot on one of the nodes of these holdings. */
bool packing_meets(const struct packing *copy, const holding_list *holdings);

/* False if one of the pod sets finds too little room even with no other beside it. Unlike a failure
 * of packing_find(), that proves that the gang cannot fit into any part of that room. */
bool packing_may_fit(struct capacity *cluster, const struct packing_request *request,
                     int64_t *work);

/* False if none of the nodes of these holdings has room now for even one of the gang's pods. */
bool packing_could_use(const struct capacity *cluster, const struct gang *gang,
                       const holding_list *holdings);

/* True if the room that placeholders take on this node is not to be had by pods that outrank only
 * what is below `outranks`; see suitability_outranks(). */
bool packing_placeholders_stay(const struct capacity *cluster, uint32_t slot, int32_t outranks);
