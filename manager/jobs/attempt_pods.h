/* What the manager knows of an attempt's pods, and how it learns that from reports. */
#pragma once

#include "manager/store/attempt_table.h"

/* Makes a live pod one that has ended, in a way that nobody saw. */
void attempt_pods_mark_ended(struct pod_status *pod);

/* For this folder. Updates the row's pods, counts, first failure and warnings, and takes over the
 * report's pods. Returns whether the row has changed. */
bool attempt_pods_take(struct attempt_row *attempt, struct attempt_report *report);
