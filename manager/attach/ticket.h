/* Tickets fix the order of jobs, which the cluster dates only to the second and lists by name. The
 * webhook stamps each new job with a higher one, and a job's ID follows from its ticket. So every
 * leader puts the queue in the same order, whatever order it hears of the jobs in.
 *
 * A ticket is the microsecond at which it was issued, or more if the clock has gone back. */
#pragma once

#include "manager/objects/owner.h"

/* Start from {0}. */
struct tickets {
    int64_t last;
};

/* Gives the job the next ticket. */
int tickets_stamp(struct tickets *tickets, struct objects *objects, json_t *job,
                  struct error *error);
/* An unused ID for a job that is being imported. One without a ticket goes by its date. */
int tickets_find_id(struct objects *objects, const json_t *job, int64_t *id, struct error *error);
