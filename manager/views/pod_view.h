/* What users are told of an attempt's pods: what was last reported, corrected by what the manager
 * has learnt since. docs/api.md describes the members. */
#pragma once

#include "manager/store/attempt_table.h"

/* `pods` is from kept_logs_list_pods(). */
void pod_view_correct(const struct lifecycle_attempt *life, struct pod_list *pods);
/* A corrected pod's phase, or what says more than that, such as Terminating. */
const char *pod_view_state(const struct pod_status *pod);

/* Sets `pods`, `podCount`, `podsOmitted`, `firstFailure` and `warnings` in the attempt's
 * description. `pods` is from kept_logs_list_pods(), and is corrected in place. */
void pod_view_describe(json_t *description, const struct attempt_row *attempt,
                       struct pod_list *pods);
