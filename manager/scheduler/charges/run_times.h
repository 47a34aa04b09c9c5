/* What each LocalQueue's past says of how long its jobs run: an estimate for those that give none,
 * and a handicap for those that do, if its jobs have been running for longer than they said. */
#pragma once

#include "common/model/placement.h"

struct run_times;
/* One LocalQueue's. */
struct run_record;

struct run_times *run_times_create(void);
/* Every use must have ended. */
void run_times_destroy(struct run_times *times);

/* Each use ends with run_record_let_go(). What was learned outlasts it. */
struct run_record *run_times_use(struct run_times *times, const char *namespace, const char *queue);
void run_record_let_go(struct run_record *record);

/* Jobs of one size class count as alike. */
uint8_t run_times_class_of(const struct demand *demand);

/* The attempt ran to its own end. */
void run_times_learn(struct run_times *times, const struct placement *placement, int64_t ran_for);
/* Counts attempts that still run past their declared times, and by how much in all, so that the
 * handicap does not wait for their ends. Negative changes take that back. */
void run_record_count_overdue(struct run_record *record, int64_t declared, int attempts,
                              int64_t overrun);

/* The least that is added to each time that its jobs declare. */
int64_t run_record_handicap(const struct run_record *record);

struct run_estimate {
    struct run_time stated; /* by the job, or else learned */
    struct run_time judged; /* with the handicap: what the scheduler plans with */
    /* What ShortestFirst goes by, but for run_record_handicap(). Half of all jobs outlast a learned
     * time, so that is raised too, or else it would pay to say nothing. 0 if nothing is known. */
    int64_t ranked;
};

struct run_estimate run_record_estimate(const struct run_record *record, uint8_t size_class,
                                        struct run_terms terms);
