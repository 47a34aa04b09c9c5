/* Choosing victims: a set on one cluster that frees both the quota and the room that a job needs,
 * and from which none could be spared. */
#pragma once

#include "manager/scheduler/search.h"

/* For the search's selected flavors at the smallest size. The plan has no victims if attempts that
 * are stopping already will free enough. */
bool preemption_plan(struct search *search, struct plan *plan);

/* Lifts the attempts that are about to end, and gives their number. One on a silent cluster is not
 * among them, since its end may never be confirmed. */
size_t preemption_lift_stopping(struct search *search);

/* Why a victim of the search's plan is evicted, for the caller to free. */
char *preemption_message(const struct search *search, const struct scheduler_attempt *victim);
