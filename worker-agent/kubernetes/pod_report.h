/* Reads a v1 Pod. */
#pragma once

#include "common/model/pod_status.h"

/* True unless it has ended, or was deleted before it was bound and so can never start. */
bool pod_is_live(const json_t *pod);

/* True if it is being deleted, or was evicted or otherwise ended from outside. */
bool pod_was_told_to_end(const json_t *pod);

/* What it takes on its node. The caller releases this, and the next. */
struct requests pod_requests(const json_t *pod);

/* How many seconds it has to end once it is deleted, or was given when it was. */
int64_t pod_grace_seconds(const json_t *pod);

/* True if its kubelet says that each of its devices is healthy, which few are set up to say. */
bool pod_has_healthy_devices(const json_t *pod);

/* Whether it is `terminating` depends on what came first, its end or its deletion, which the object
 * does not tell. */
struct pod_status pod_report(const json_t *pod, bool terminating);
