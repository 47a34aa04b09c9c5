/* Tells the scheduler how long attempts have run, and keeps that for the next start or the next
 * leader. Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"

/* Call it with each step of an attempt, in its transaction. Few steps have anything to teach. */
int lessons_draw(struct jobs *jobs, const struct attempt_row *attempt, const struct job_step *step,
                 struct error *error);
int lessons_replay(struct store *store, struct scheduler *scheduler, struct error *error);
