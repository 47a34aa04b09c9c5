/* What one attempt of a job leaves to the next: the indexes and stages that it finished, and the
 * cluster that has its volumes. Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"

/* Takes note of a report on a job's present attempt, before that is applied. Returns 1 if it has
 * changed the job, which the caller then saves. */
int carry_over_note(struct jobs *jobs, struct attempt *attempt, const struct attempt_report *report,
                    struct error *error);

/* Has a new mirror skip what is finished. Sets the placement's skipped pods and claims. */
int carry_over_apply(struct jobs *jobs, const struct job *job, const struct object *origin,
                     json_t *mirror, struct placement *placement, struct error *error);

/* Refuses an edit that would promise to retain a claim which an attempt has made to be deleted. */
int carry_over_check_edit(struct jobs *jobs, const struct write *write, struct error *error);
