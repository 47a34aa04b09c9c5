/* Kueue's policies can chase one another: A reclaims from B, a job of higher priority in A's queue
 * replaces A and borrows, B takes that back, and so on. Every such cycle has a job that starts by
 * preempting and is then preempted. That is a setback, and after each one the job must wait twice
 * as long before it preempts again. It may start at any time where there is room.
 *
 * To preempt and then fail to start is a setback too. Otherwise a job that can never start would
 * stop the same victims each time that it was tried. */
#pragma once

#include "manager/scheduler/model.h"

/* Remembers a victim's setbacks, with this one if it is one, until its job waits again. */
void setbacks_note_victim(struct scheduler *scheduler, const struct scheduler_attempt *victim);
/* Gives what was remembered for a job, or zeros, and forgets it. */
struct setbacks setbacks_take(struct scheduler *scheduler, int64_t job_id);
/* From when a job may preempt. A job that stays within its own quota has a few setbacks in hand, so
 * that it is the borrower that gives way. */
int64_t setbacks_end_of_pause(const struct setbacks *setbacks, bool borrows);
