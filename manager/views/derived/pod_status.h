/* Turns what a worker reports of a pod into the status of a v1 Pod. */
#pragma once

#include "common/document/tree.h"

/* `pod` has its metadata and spec. `report` is one of the pods in a job's details. New reference.
 */
json_t *pod_status_create(const json_t *pod, const json_t *report);
