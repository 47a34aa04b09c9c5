/* Works out the budgets' totals from the usage of spans that have ended, for a database that has no
 * totals yet. Private to this folder. */
#pragma once

#include "common/model/past_use.h"
#include "manager/jobs/jobs.h"

/* It reads a year of usage at most, in one go. Usage names no LocalQueue, so one gets totals only
 * if no other in its namespace leads to its ClusterQueue. `visit` takes over `use`, which has no
 * averages. */
int past_use_seeds_find(struct jobs *jobs, int64_t now,
                        void (*visit)(void *context, const char *queue, struct past_use use),
                        void *context, struct error *error);
