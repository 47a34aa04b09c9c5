/* The tails of logs that are stored with a job, and the pods that they belong to. A failed pod's is
 * fetched by tail_keeper.h. A stopped pod's comes in its attempt's last report. */
#pragma once

#include "manager/dispatch/state.h"
#include "manager/store/attempt_table.h"

/* Stores a report's `tails`. */
int kept_logs_take_report(struct store *store, const struct attempt_row *attempt,
                          const json_t *report, struct error *error);

/* Once the report has been applied: lets the agent of a mirror that stays forget its `tails`. */
void kept_logs_acknowledge(struct dispatch *dispatch, const struct attempt_row *attempt,
                           const json_t *report);

/* The attempt's pods as last reported, and after them those that are gone but for their tail. A pod
 * whose tail is kept has "logKept": true. New reference. */
json_t *kept_logs_list_pods(struct store *store, const struct attempt_row *attempt,
                            struct error *error);

/* The container whose log is kept of this pod, or would be if it failed. */
const char *kept_logs_container(const json_t *pod);

/* An operator may make a pod again under the same name. False if either is NULL. */
bool kept_logs_same_pod(const json_t *left, const json_t *right);
