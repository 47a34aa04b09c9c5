/* Carries what queues have used, which the scheduler counts, over restarts and to standbys.
 *
 * A queue's totals are stored in each transaction that ends one of its spans. All that they can
 * lack is therefore the time since, of attempts that are still charged. So a start reads one row
 * for each queue, however long the history. */
#pragma once

#include "manager/jobs/jobs.h"

/* Gives the scheduler its totals. Call once the jobs are loaded, and before any of them changes. */
int past_use_keeper_load(struct jobs *jobs, struct error *error);
/* Call before accounting_record(), in the change's transaction. */
int past_use_keeper_record(struct jobs *jobs, const struct job_change *change, struct error *error);
