/* What budgets mean for a queue's jobs, and how they are put into words. */
#pragma once

#include "manager/scheduler/configuration/local_queues.h"

/* True if the LocalQueue or the ClusterQueue may be given no more GPUs. */
bool budgets_are_spent(const struct local_queue_facts *local, const struct queue *queue);

/* For a LocalQueue that is so held. The caller frees the sentence. `renews_on` is the date at which
 * the hold ends, or CLOCK_NEVER for a budget of nothing. */
char *budgets_describe_hold(const struct local_queue_facts *local, int64_t *renews_on);

/* "has used 81% of its budget of 100 GPU-hours a month, which renews at ..", for the caller to
 * free. */
char *budgets_describe(const struct budget_standing *standing);
