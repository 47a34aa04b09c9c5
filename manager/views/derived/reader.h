/* Reads jobs, and remembers some readings until their jobs change. That spares reading a large job
 * again for each page of a list, and any job both after one change and before the next. */
#pragma once

#include "manager/views/derived/reading.h"

struct reader;

struct job_access {
    void *context;
    /* As details_read_job(). */
    int (*read)(void *context, struct job_address job, enum reading_moment moment,
                struct job_reading *read, struct error *error);
    /* As details_describe_job(). */
    json_t *(*describe)(void *context, struct job_address job, struct error *error);
};

struct reader *reader_create(struct job_access access);
void reader_destroy(struct reader *reader);

/* Reads the job afresh. Gives NULL in `reading` if there is no such job. */
int reader_read(struct reader *reader, struct job_address job, enum reading_moment moment,
                struct reading **reading, struct error *error);
/* Why the job waits, for the caller to free, or NULL. It takes a search of the clusters. */
char *reader_explain(struct reader *reader, struct job_address job);

/* Remembers how the job now is. Accepts a NULL reading. */
void reader_remember(struct reader *reader, struct job_address job, struct reading *reading);
/* Hands over what is remembered of the job, or NULL, and forgets it. */
struct reading *reader_take(struct reader *reader, struct job_address job);
void reader_forget_all(struct reader *reader);
