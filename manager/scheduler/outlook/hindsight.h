/* How earlier estimates turned out, and so what to make of a new one. A timetable knows nothing of
 * the jobs that have yet to arrive, of users' habits in stating times, or of single nodes. Each of
 * those makes it wrong in much the same way for like jobs. Private to this folder. */
#pragma once

#include "common/model/start_estimate.h"

struct hindsight;

/* Where a start comes from. */
enum start_source {
    SOURCE_PROMISE,
    SOURCE_STATED,    /* a timetable, on run times that users stated */
    SOURCE_GUESSED,   /* one that also rests on learned run times */
    SOURCE_CONTESTED, /* a promise that may have to give way */
    SOURCE_OVERDUE,   /* it waits for jobs that should have ended */
    SOURCE_BEHIND,    /* the promise to a job ahead, where the timetable sees no cause to wait */
    SOURCE_PACE,      /* the pace of the queue, for a job that the timetable does not reach */
};

/* An estimate as it is before it is corrected. */
struct raw_start {
    enum start_source source;
    int64_t at;
    const char *queue;
    int size_class;
    bool can_be_overtaken; /* by jobs of its priority that have yet to arrive */
    bool awaits_opening;   /* `at` is the end of a Reservation */
    int64_t promised_at;   /* for SOURCE_PROMISE */
};

struct hindsight *hindsight_create(void);
void hindsight_destroy(struct hindsight *hindsight);

/* It remembers the first estimate of each job, up to a limit. `job_id` is 0 for no job. */
struct start_estimate hindsight_correct(struct hindsight *hindsight, const struct raw_start *raw,
                                        int64_t job_id, int64_t now);
/* The job waits no more: it has started at that time, or with CLOCK_NEVER has not. */
void hindsight_settle(struct hindsight *hindsight, int64_t job_id, int64_t started_at);

int64_t hindsight_count(const struct hindsight *hindsight, enum start_sureness sureness,
                        enum start_outcome outcome);
