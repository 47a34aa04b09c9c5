/* What writes of everything but jobs mean for the scheduler and for the jobs' shapes. Private to
 * this folder. */
#pragma once

#include "manager/jobs/jobs.h"

struct write_hook configuration_hook(struct jobs *jobs);

/* Takes in every stored object that is configuration. Call it before any job is read. */
int configuration_load(struct jobs *jobs, struct error *error);
