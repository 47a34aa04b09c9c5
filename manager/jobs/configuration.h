/* What writes of everything but jobs mean for the scheduler and for the jobs' shapes. Private to
 * this folder. */
#pragma once

#include "manager/jobs/jobs.h"

struct write_hook configuration_hook(struct jobs *jobs);

/* Takes in every stored object that is configuration, and the calendar, which it follows from then
 * on. Call it before any job is read, and store_forget() with `jobs` at the end. */
int configuration_load(struct jobs *jobs, struct error *error);
