/* A required node affinity, read once and then put to whole clusters. It means what
 * selector_matches_node() does. Private to this folder. */
#pragma once

#include "manager/scheduler/nodes/node_table.h"

struct affinity;

/* Borrows from `terms`, an array of nodeSelectorTerms. */
struct affinity *affinity_create(const json_t *terms, int64_t *work);
/* Accepts NULL. */
void affinity_destroy(struct affinity *affinity);

/* Takes out of `mask` the nodes that match no term. */
void affinity_keep_matching(const struct affinity *affinity, const struct capacity *cluster,
                            struct slot_mask mask, int64_t *work);
