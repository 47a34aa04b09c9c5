/* Whether a job can start by preempting, and on which cluster that costs least. */
#pragma once

#include "manager/scheduler/fit/grades.h"

/* For the search's selected flavors at the smallest size. The plan has no victims if attempts that
 * are stopping already will free enough. */
bool preemption_plan(struct search *search, struct plan *plan);

/* Whether its setbacks keep the job from a plan that would borrow, or would not. If so, that is
 * noted in the search. */
bool preemption_is_paused(struct search *search, bool borrows);

/* No plan that preempts, for any flavors, is gentler than this. */
enum upheaval preemption_least_upheaval(const struct search *search);

/* A plan for any flavors, by only taking back what elastic attempts have grown by. False if what
 * is ending already will do. */
bool preemption_plan_reclaim(struct search *search, struct plan *plan);

/* Why a victim of the search's plan is evicted, or one of its cuts is made. The caller frees it. */
char *preemption_message(const struct search *search, const struct scheduler_attempt *victim);
char *preemption_cut_message(const struct search *search, const struct cut *cut);
