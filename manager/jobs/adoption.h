/* Makes a mirror that the manager had no record of its job's attempt, so that the job is not run a
 * second time. */
#pragma once

#include "manager/jobs/jobs.h"

/* Finds the origin that a mirror was made from. Returns 1 if it is stored and 0 if not. */
int adoption_find_origin(struct jobs *jobs, const struct report_origin *stamp,
                         struct object *origin, struct error *error);

/* The origin's job must be waiting. Returns 0 if no attempt can be made of the mirror, and then the
 * job goes on waiting with the reason. The report's pods may be taken over. */
int adoption_adopt(struct jobs *jobs, int64_t origin_id, const char *cluster,
                   struct attempt_report *report, struct error *error);

/* True if the origin's job has finished, or has gone on from the attempt that the stamp names. */
int adoption_is_superseded(struct jobs *jobs, int64_t origin_id, const struct report_origin *stamp,
                           struct error *error);
/* Makes the mirror a past attempt of such a job, so that its logs are served, and it is removed in
 * time, or at once if it still runs. With an `origin_id` of 0 its job has been deleted: it is
 * removed, and charged until its pods have ended. The report's pods may be taken over. */
int adoption_retire(struct jobs *jobs, int64_t origin_id, const char *cluster,
                    struct attempt_report *report, struct error *error);

/* Tells the owner of a placed job that a cluster has another copy of it. */
int adoption_warn(struct jobs *jobs, const struct object *origin, const char *cluster,
                  struct error *error);
