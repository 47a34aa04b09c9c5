/* Giving a running mirror's pod sets new counts, in place. A returned json_t is a new reference. */
#pragma once

#include "adapters/adapter.h"
#include "common/model/dismissal.h"

/* False if no job of the kind has a pod set that can be resized. */
bool adapter_resizes(const struct adapter *adapter);

/* A copy of the mirror in which each resizable pod set has the placement's count, and whose stamp
 * holds that placement. For a set that scales itself, the count is its ceiling.
 *
 * `pods` are the attempt's, or NULL. An operator that does not choose which pods go is given the
 * names of some of them. The error is ERROR_INVALID: the mirror cannot be sized like that. */
json_t *adapter_resize(const struct adapter *adapter, const json_t *mirror,
                       const struct placement *placement, const struct pod_list *pods,
                       struct error *error);

/* The same as a JSON patch, for a mirror as a worker has it. The patch fails if the object has been
 * replaced or its spec edited since it was read. */
json_t *adapter_resize_patch(const struct adapter *adapter, const json_t *mirror,
                             const struct placement *placement, const struct pod_list *pods,
                             struct error *error);

/* The order in which shrinks would end the set's pods. `pods` are all of the attempt's, and the
 * result borrows from them. The caller frees its items. */
struct dismissal_order adapter_dismissal_order(const struct adapter *adapter,
                                               const struct pod_set_placement *set,
                                               const struct pod_list *pods);
/* How many of the set's live pods have numbers beyond its count. -1 unless it has some live pods,
 * and they are of the sort that a shrink ends by number. */
int64_t adapter_count_leavers(const struct pod_set_placement *set, const struct pod_list *pods);

/* The generation of the placement that the mirror is stamped with, and so is sized for. */
int64_t adapter_resize_generation(const json_t *mirror);

/* True if the operator reads the mirror's counts only when it makes a child, which must then be
 * resized too, after the mirror. The child is a job of its own kind, and has the mirror's stamp. */
bool adapter_resizes_child(const struct adapter *adapter);
/* That child: {"apiVersion", "plural", "name"}. NULL while the mirror's status names none. */
json_t *adapter_resized_child(const struct adapter *adapter, const json_t *mirror);
