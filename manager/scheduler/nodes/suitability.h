/* Which nodes may run one pod set's pods at all, with its flavors and each cluster's overrides. It
 * remembers what it found, so it must not outlive a change of nodes or configuration. */
#pragma once

#include "manager/scheduler/nodes/standings.h"
#include "manager/scheduler/shapes/gang.h"

struct suitability;

enum node_verdict {
    NODE_SUITS,
    NODE_AILING, /* it will suit once the taints of its condition have gone */
    NODE_EXCLUDED,
    NODE_SUSPECT,
    NODE_AVOIDED,
    NODE_RESERVED,
    NODE_WRONG_FLAVOR, /* from here on, waiting does not help */
    NODE_WRONG_LABELS,
    NODE_TAINTED
};

/* How long a job is taken to wait for nodes that it cannot use at present. */
enum horizon {
    HORIZON_NOW,
    HORIZON_REOPENING, /* until every Reservation has ended */
    HORIZON_RECOVERY,  /* and until those that are down or ailing are back */
    HORIZON_SOME_DAY,  /* and until nothing is held against any */
    HORIZONS
};

/* Borrows all three. After a change to `wariness`, clear the flavors. */
struct suitability *suitability_create(const struct pod_set *set, const struct wariness *wariness,
                                       int64_t *work);
void suitability_destroy(struct suitability *suitability);

/* A flavor is a ResourceFlavor object, which is borrowed. */
void suitability_clear_flavors(struct suitability *suitability);
void suitability_add_flavor(struct suitability *suitability, const json_t *flavor);

enum node_verdict suitability_judge(struct suitability *suitability, const struct capacity *cluster,
                                    uint32_t slot);
/* The nodes that suit by then. Valid until the flavors change. */
const struct slot_mask *suitability_mask(struct suitability *suitability,
                                         const struct capacity *cluster, enum horizon horizon);
/* The nodes that the job doubts, whether or not it uses them; NULL if there are none. */
const struct slot_mask *suitability_doubted(struct suitability *suitability,
                                            const struct capacity *cluster);
/* Those that suit now and are kept for the job's queue; NULL if none is kept. */
const struct slot_mask *suitability_kept(struct suitability *suitability,
                                         const struct capacity *cluster);
/* Until the flavors change, no node suits that could take a pod of `rival` once Ferry's attempts
 * have ended. */
void suitability_cede(struct suitability *suitability, const struct capacity *cluster,
                      struct suitability *rival);

/* The priority below which placeholders give way to the set's pods on this cluster, whose overrides
 * may change it. For ROOM_EMPTY, which has none, it is above them all. */
int32_t suitability_outranks(const struct capacity *cluster, const struct pod_set *set,
                             enum room_view view);
