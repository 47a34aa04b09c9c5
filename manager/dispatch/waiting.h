/* The scheduler's handle for each Pending job, by ID. There may be millions, so this is a sorted
 * array: 16 bytes a job. */
#pragma once

#include "manager/scheduler/scheduler.h"

struct waiting;

struct waiting *waiting_create(void);
/* Accepts NULL. */
void waiting_destroy(struct waiting *waiting);

/* NULL if the job is not Pending. */
struct scheduler_job *waiting_get(const struct waiting *waiting, int64_t id);
/* NULL removes the job. */
void waiting_set(struct waiting *waiting, int64_t id, struct scheduler_job *job);
