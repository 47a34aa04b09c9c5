/* What each job that has been placed has used, and where its time went. A row outlives its job.
 * Times are on the steady clock. */
#pragma once

#include "common/base/clock.h"
#include "manager/store/job_table.h"

/* The time for which a job held quota; see manager/usage/goodput.h. */
struct placed_time {
    int64_t starting;
    int64_t running;
    int64_t lost;
};

struct job_usage_sums {
    struct placed_time time; /* of its attempts that have ended */
    double gpu;              /* GPUs or cores times milliseconds, of the spans that have ended */
    double cpu;
};

/* The strings are borrowed. */
struct job_usage_row {
    int64_t job_id;
    const char *kind;
    const char *namespace;
    const char *name;
    const char *queue; /* the ClusterQueue of its last attempt */
    int64_t submitted_at;
    int64_t changed_at;  /* its end, once it has an outcome and no attempt */
    const char *outcome; /* Succeeded, Failed or Deleted; or "" */
    const char *attempt; /* the ID of the one that is charged, or "" */
    int64_t attempts;
    struct job_usage_sums sums;
    /* As they were when it was first placed. */
    const char *shape; /* the digest, or "" if none was kept */
    struct stated_times times;
};

/* Each writes in the open transaction. The first enters a new attempt, and takes neither the
 * outcome nor the sums from the row. The others do nothing for a job that was never placed. */
int job_usage_table_place(struct store *store, const struct job_usage_row *row,
                          struct error *error);
/* `released_at` is CLOCK_NEVER if the attempt is still charged. */
int job_usage_table_add(struct store *store, int64_t job_id, const struct job_usage_sums *sums,
                        int64_t released_at, struct error *error);
int job_usage_table_conclude(struct store *store, int64_t job_id, const char *outcome, int64_t now,
                             struct error *error);

/* Visits the rows with an ID below `*before`, newest first, and moves that along. Returns 1 if it
 * stopped because `visit` returned false, and 0 at the end. `visit` must not write. */
int job_usage_table_scan(struct store *store, int64_t *before,
                         bool (*visit)(void *context, const struct job_usage_row *row),
                         void *context, struct error *error);

/* Appends the encoded shape that a row names. */
int job_usage_table_read_shape(struct store *store, const char *digest, struct buffer *text,
                               struct error *error);

/* Deletes a batch of the rows of jobs that ended before `instant`. Returns 1 if there were any. */
int job_usage_table_prune(struct store *store, int64_t instant, struct error *error);
