/* What budgets mean for a queue's jobs, and how they are put into words. */
#pragma once

#include "manager/scheduler/configuration/local_queues.h"

/* Both take a LocalQueue that has an object, and tell of the lower of its own budget and its
 * ClusterQueue's. The caller frees the sentence. `held_until` is the date at which a spent budget
 * ceases to hold jobs, which is CLOCK_NEVER for a budget of nothing. */
enum budget_level budgets_level(const struct local_queue_facts *local);
char *budgets_describe_lowest(const struct local_queue_facts *local, int64_t *held_until);

/* "has used 81% of its budget of 100 GPU-hours a month, which renews at ..", for the caller to
 * free. */
char *budgets_describe(const struct budget_standing *standing);
