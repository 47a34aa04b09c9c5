/* The statuses of a served pod's containers. `pod` has its metadata and spec, and `report` is what
 * is known of it. */
#pragma once

#include "common/model/pod_status.h"

/* For `containerStatuses` or `initContainerStatuses`. New reference. */
json_t *served_containers_list(const json_t *pod, const struct pod_status *report, bool is_init);

/* The container that the report's reason and exit code are about. */
const char *served_containers_subject(const json_t *pod, const struct pod_status *report);
/* The reason that goes with the report's exit code. */
const char *served_containers_exit_reason(const struct pod_status *report);
