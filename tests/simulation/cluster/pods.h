/* What the parts of a model cluster all need to know of pods, and do to them. */
#pragma once

#include "tests/simulation/cluster/storage.h"

#define PODS_INDEX "batch.kubernetes.io/job-completion-index" /* an annotation */

enum {
    PODS_OWN_GRACE = -1
};

bool pods_is_live(const json_t *pod);
/* "" until it is bound. */
const char *pods_node_of(const json_t *pod);
const json_t *pods_container_of(const json_t *pod);
int pods_cpu_of(const json_t *pod);
/* In an Indexed Job, and otherwise 0. */
int pods_index_of(const json_t *pod);
/* The seconds that its spec gives it to end. */
int64_t pods_grace_of(const json_t *pod);
/* True if the cluster itself has chosen to end it. */
bool pods_is_disrupted(const json_t *pod);
/* The number in one of its annotations, or 0. */
int64_t pods_setting(const json_t *pod, const char *annotation);

/* As a DELETE does. A live pod on a node is only marked, for its kubelet to remove, unless the
 * grace is 0 seconds. A later call can only shorten the grace. A finalizer keeps the pod. */
void pods_delete(struct storage *storage, const json_t *pod, int64_t grace);
/* Each returns the pod as it then is, which is NULL if it has gone. */
const json_t *pods_drop_finalizers(struct storage *storage, const json_t *pod);
const json_t *pods_mark_disrupted(struct storage *storage, const json_t *pod, const char *reason);
