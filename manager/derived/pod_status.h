/* Turns what a worker reports of a pod into the status of a v1 Pod. */
#pragma once

#include "common/tree.h"

/* Pending or Running. */
bool pod_status_is_live(const json_t *report);

/* `pod` has its metadata and spec. `stopping` says that Ferry is ending it. New reference. */
json_t *pod_status_create(const json_t *pod, const json_t *report, bool stopping);
