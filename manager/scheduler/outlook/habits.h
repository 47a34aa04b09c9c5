/* How long each ClusterQueue's jobs really run. The scheduler plans with the times that it is
 * given, so that promises are safe. But users pad those, and jobs that give none vary widely, so a
 * forecast that believed them would be far too late. Private to this folder. */
#pragma once

#include "common/model/placement.h"

struct habits;

struct habits *habits_create(void);
void habits_destroy(struct habits *habits);

/* See scheduler_learn(). */
void habits_learn(struct habits *habits, const struct placement *placement, int64_t ran_for);

struct habit_question {
    const char *queue;
    struct run_time planned; /* it is known */
    int64_t age;             /* how long the job has run already */
    int64_t job_id;
    size_t crowd; /* how many jobs are asked about with it */
};

/* How long the job will run in all, going by the earlier ones that lasted as long as it has. A job
 * alone gets their median. A crowd gets their whole spread, so that its ends come at the right
 * rate. With too few to go by, it is the planned time. */
int64_t habits_guess(struct habits *habits, const struct habit_question *question, int64_t *work);
