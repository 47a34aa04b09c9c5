/* Plays a trace through the scheduler in virtual time. The scheduler hears what a manager would
 * tell it, and so nothing of a job's duration before the job ends. Pods start and stop in no time.
 *
 * Times are since the trace's start. */
#pragma once

#include "common/model/start_estimate.h"
#include "manager/what_if/setup.h"
#include "manager/what_if/trace.h"

enum {
    PLAYBACK_EVICTION_LIMIT = 1000 /* a job that is evicted so often is given up */
};
/* With nothing running and nothing more to come, jobs that wait this long are given up. A year
 * outlasts any budget's period. */
#define PLAYBACK_PATIENCE (400 * CLOCK_DAY)

struct playback_options {
    /* An evicted job keeps its work up to the last multiple of this; with 0 it starts afresh. */
    int64_t checkpoint;
    bool estimates; /* ask when each job will start, if it must wait when it is submitted */
};

/* What became of a job. */
struct playback_job {
    char *obstacle; /* why it never ran to its end, in which case the rest says little; or NULL */
    const char *cluster; /* of its last attempt, as are the two times */
    int64_t started_at;
    int64_t ended_at;
    int64_t wait; /* before all of its attempts */
    int64_t lost; /* the run time that evictions threw away */
    int evictions;
    bool timed_out;
    int64_t first_started_at;
    struct start_estimate estimate; /* it has no reason if none was asked for */
};

struct playback_attempt {
    size_t job;
    int64_t waited_since;
    int64_t started_at;
    int64_t ended_at;
    int64_t gpus;
};

/* Start from `SCOPED(playback_release) struct playback playback = {0};`. */
struct playback {
    struct playback_job *jobs; /* one for each of the trace's */
    size_t job_count;
    struct playback_attempt *attempts;
    size_t attempt_count;
    size_t attempt_capacity;
};

/* The result borrows from the setup. */
void playback_run(struct playback *playback, const struct trace *trace, const struct setup *setup,
                  const struct playback_options *options);
/* What really happened in a history, as if each job had had one attempt. */
void playback_recall(struct playback *playback, const struct trace *trace);
void playback_release(struct playback *playback);
