/* A job and its present attempt, read from the store for the length of one event. */
#pragma once

#include "manager/dispatch/state.h"
#include "manager/store/attempt_table.h"
#include "manager/store/job_table.h"

/* Start from `SCOPED(record_release) struct record record = {0};`. */
struct record {
    bool has_job; /* an unfinished one, of which the attempt, if any, is the present one */
    struct job_row job;
    struct object origin;
    bool has_attempt;
    struct attempt_row attempt;
};

/* What is not found is left out. `record_load_job` keeps an origin that the record already has. */
int record_load_job(struct dispatch *dispatch, int64_t id, struct record *record,
                    struct error *error);
int record_load_attempt(struct dispatch *dispatch, const char *id, struct record *record,
                        struct error *error);
void record_release(struct record *record);

/* Adds the job to the scheduler, or takes it out, as its state demands. */
void record_enqueue(struct dispatch *dispatch, const struct job_row *job);
void record_dequeue(struct dispatch *dispatch, int64_t id);

/* Gives the job a shape, in place of any that it had, and stores and queues it. */
int record_set_shape(struct dispatch *dispatch, struct job_row *job, json_t *body,
                     struct error *error);
/* Removes a job that has finished or been deleted from the unfinished ones. */
int record_retire(struct dispatch *dispatch, const struct job_row *job, struct error *error);

/* As record_reshape(), for the shapes that pass a test. */
int record_reshape_if(struct dispatch *dispatch,
                      bool (*test)(const json_t *shape, const void *context), const void *context,
                      struct error *error);

/* Works out again the shape of each job whose shape has this member, or with "" of every job.
 * Placed jobs are included, because their shape counts again if they are evicted. */
int record_reshape(struct dispatch *dispatch, const char *member, const char *value,
                   struct error *error);
