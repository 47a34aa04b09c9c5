/* What becomes of a job whose record the attached cluster will not take, as when a policy forbids
 * it, or the job's annotations are full. Such a job must neither hold quota for nothing, nor be
 * beyond the reach of a stop. */
#pragma once

#include "manager/jobs/jobs.h"

/* Call it after several refusals of the record that is due. The first call makes the record as
 * short as it can be. A later one calls a placement off, or lets a stop go unrecorded: a leader
 * that knows nothing of that stop finds the job gone, and queues it again. */
int record_refusals_give_way(struct jobs *jobs, int64_t origin_id, const char *cause,
                             struct error *error);
