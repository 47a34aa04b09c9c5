/* A job's record: all that another leader must know of it to stay safe and fair. An attached
 * cluster keeps it on the origin, where it outlives every disk of the manager's.
 *
 * It is read by later releases, and during an upgrade by earlier ones, so it grows only by
 * additions. Its times are dates, since each database has a steady clock of its own. */
#pragma once

#include "manager/jobs/job.h"

/* Start from `SCOPED(record_release) struct record record = {0};`, which stands for a job that has
 * never been placed. */
struct record {
    struct job_row job; /* without its IDs, state, hold, shape and gates */
    json_t *work;       /* as work_table_read() gives it, or NULL */
    /* The latest: its ID, number, cluster, life and words, and while it is charged also its
     * placement, its incident and the status before it. */
    struct attempt_row attempt;
};

void record_release(struct record *record);

/* For the caller to free(). `work` may be NULL. */
char *record_encode(const struct job_row *job, const json_t *work,
                    const struct attempt_row *attempt);
/* False, with nothing to release, unless it is a record. */
bool record_decode(const json_t *encoded, struct record *record);

/* Takes out all that safety does not need. False if there was none of that. */
bool record_shorten(json_t *encoded);

/* True if its attempt has succeeded or failed, and is still charged for pods that have yet to end.
 */
bool record_lingers(const json_t *encoded);
/* The number of its attempt, and how often that has been resized. Both are 0 for NULL. */
int64_t record_attempt_number(const json_t *encoded);
int64_t record_generation(const json_t *encoded);
