/* Turns what is known of a pod into the status of a v1 Pod. Each gives a new reference. */
#pragma once

#include "common/model/pod_status.h"

/* `pod` has its metadata and spec. */
json_t *served_status_create(const json_t *pod, const struct pod_status *report);
/* Only the members that a field selector can ask about. */
json_t *served_status_outline(const struct pod_status *report);
