/* The statuses of a served pod's containers. `pod` has its metadata and spec, and `report` is one
 * of the pods in a job's details. */
#pragma once

#include "common/document/tree.h"

/* For `containerStatuses` or `initContainerStatuses`. New reference. */
json_t *container_status_list(const json_t *pod, const json_t *report, bool is_init);

/* The container that the report's reason and exit code are about. */
const char *container_status_culprit(const json_t *pod, const json_t *report);
/* The reason that goes with the report's exit code. */
const char *container_status_exit_reason(const json_t *report);
