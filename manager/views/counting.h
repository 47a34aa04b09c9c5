/* The metrics that count what happens to jobs. None counts a change that was rolled back. Private
 * to this folder. */
#pragma once

#include "manager/jobs/stream.h"

struct counting;

struct counting *counting_create(struct store *store);
void counting_destroy(struct counting *counting);

/* For a step that is on disk. */
void counting_note_step(const struct job_step *step);
/* For a JOB_RECHARGED, within its transaction. */
void counting_note_recharge(struct counting *counting, const struct job_change *change);
