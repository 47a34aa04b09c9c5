/* Turns what a worker reports of a pod into the status of a v1 Pod. */
#pragma once

#include "common/document/tree.h"

/* `pod` has its metadata and spec. `report` is one of the pods in a job's details. New reference.
 */
json_t *served_status_create(const json_t *pod, const json_t *report);
/* Only the members that a field selector can ask about. New reference. */
json_t *served_status_outline(const json_t *report);

bool served_status_is_live(const json_t *report);
