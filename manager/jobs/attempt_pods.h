/* What the manager knows of an attempt's pods, and how it learns that from reports. */
#pragma once

#include "manager/store/attempt_table.h"

/* Makes a live pod one that has ended, in a way that nobody saw. */
void attempt_pods_mark_ended(struct pod_status *pod);

/* The rest is for this folder. */

struct pod_news {
    bool any;  /* the row has changed */
    bool work; /* a pod has succeeded */
};

/* Updates the row's pods, counts, first failure, incident and warnings, and takes over the report's
 * pods. */
struct pod_news attempt_pods_take(struct attempt_row *attempt, struct attempt_report *report);
