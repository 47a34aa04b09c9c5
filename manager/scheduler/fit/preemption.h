/* Whether a job can start by preempting, and on which cluster that costs least. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* For the search's selected flavors at the smallest size. The plan has no victims if attempts that
 * are stopping already will free enough. */
bool preemption_plan(struct search *search, struct plan *plan);

/* Why a victim of the search's plan is evicted, for the caller to free. */
char *preemption_message(const struct search *search, const struct scheduler_attempt *victim);
