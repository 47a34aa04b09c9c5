/* Some nodes of any clusters. A set knows them by their slots, so it must be made again after a
 * change in the fleet's layout. */
#pragma once

#include "manager/scheduler/nodes/holdings.h"

struct node_set;
struct slot_mask;

typedef ARRAY(const struct node_set *) node_set_list;

/* Counts what its operations cost in `*work`. */
struct node_set *node_set_create(int64_t *work);
/* Accepts NULL. */
void node_set_destroy(struct node_set *set);
/* For SCOPED(). */
void node_set_release(struct node_set **set);

void node_set_add(struct node_set *set, const struct capacity *cluster, uint32_t slot);
/* Adds the nodes that have one of the names in this array, and all of these labels. Either may be
 * NULL. Nodes that are down, or that an autoscaler could add, count too. */
void node_set_add_matching(struct node_set *set, const struct capacity *cluster,
                           const json_t *names, const json_t *labels);
void node_set_unite(struct node_set *set, const struct node_set *other);
/* Keeps the nodes that are in `other`, or those that are not. */
void node_set_keep(struct node_set *set, const struct node_set *other, bool inside);
/* Of this cluster's, keeps those that are ready, trusted, and not tainted for a condition. */
void node_set_keep_sound(struct node_set *set, const struct capacity *cluster);

bool node_set_has(const struct node_set *set, const struct capacity *cluster, uint32_t slot);
bool node_set_has_any(const struct node_set *set, const struct capacity *cluster);
bool node_set_meets(const struct node_set *set, const struct node_set *other);
bool node_set_meets_holdings(const struct node_set *set, const struct capacity *cluster,
                             const holding_list *holdings);

/* Those of the cluster that exist, in the order of their slots. The caller frees the items. */
slot_list node_set_list_slots(const struct node_set *set, const struct capacity *cluster);
/* What these nodes can allocate between them, for the caller to release. */
struct requests node_set_total(const struct capacity *cluster, const slot_list *slots);
/* Whether one of the cluster's nodes in the set has room now for a pod with these requests. */
bool node_set_has_room(const struct node_set *set, const struct capacity *cluster,
                       const struct requests *requests);

/* For this folder. Adds the cluster's nodes that are in any of the sets to `mask`, which is made if
 * it has no words and there are such nodes. */
void node_set_mark(const node_set_list *sets, const struct capacity *cluster,
                   struct slot_mask *mask);
