/* Kueue's policies can chase one another: A reclaims from B, a job of higher priority in A's queue
 * replaces A and borrows, B takes that back, and so on. Every such cycle has a job that starts by
 * preempting and is then preempted. That is a setback, and after each one the job must wait twice
 * as long before it preempts again. It may start at any time where there is room.
 *
 * To preempt and then fail to start is a setback too. Otherwise a job that can never start would
 * stop the same victims each time that it was tried. So is to lose what its victims gave up, once
 * that has happened too often to be chance. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct setbacks {
    int count;
    bool has_preempted; /* since the latest */
    uint8_t lapses;     /* of its claims; the count stops at the last that is free */
    int64_t latest;
};

/* From when a job may preempt. A job that stays within its own quota has a few setbacks in hand, so
 * that it is the borrower that gives way. */
int64_t setbacks_end_of_pause(const struct setbacks *setbacks, bool borrows);

/* For a preemptor whose claim no longer stands. */
struct setbacks setbacks_after_lapse(struct setbacks setbacks, int64_t now);

/* Keeps jobs' setbacks from when their attempts are stopped until they wait again. */
struct setback_records;

struct setback_records *setback_records_create(void);
void setback_records_destroy(struct setback_records *records);
/* With `set_back`, this stop is one more if the job preempted in order to start. */
void setback_records_put(struct setback_records *records, int64_t job_id, struct setbacks setbacks,
                         bool set_back, int64_t now);
/* Gives what was kept for a job, or zeros, and forgets it. */
struct setbacks setback_records_take(struct setback_records *records, int64_t job_id);
