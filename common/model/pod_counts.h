/* Reads and sums up pods in the form of the agent protocol. */
#pragma once

#include "common/document/tree.h"

/* It has not ended, as far as is known. */
bool pod_counts_is_live(const json_t *pod);
/* It is live, and has no node yet. */
bool pod_counts_is_waiting(const json_t *pod);
/* It runs, or is starting on its node, and has not been told to end. */
bool pod_counts_is_under_way(const json_t *pod);

/* True for an init container of a pod whose other containers have started. If it has not
 * succeeded by then, it is a sidecar. */
bool pod_counts_is_past_init(const json_t *pod, const char *container);
/* The init container that it has got to, if its main container has never started. Otherwise NULL.
 */
const char *pod_counts_init_container(const json_t *pod);

/* The members `sets` and `room` of the protocol's `podCounts`. New references. */
json_t *pod_counts_by_set(const json_t *pods);
json_t *pod_counts_by_node(const json_t *pods);
