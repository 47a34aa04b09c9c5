/* Finding a job's flavors, size, cluster and nodes, and any victims. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* A way to start now or, failing that, by preempting. If there is one, this fills in `search->plan`
 * and selects its flavors. */
bool plan_find(struct search *search, bool may_preempt);
/* Whether the job could start if nothing else ran. This selects other flavors. */
bool plan_could_ever_fit(struct search *search);

/* Whether another queue's job may have a better right to the plan's quota: if the job's queue would
 * borrow or, with fair sharing, a cohort above it would. */
bool plan_can_be_outbid(const struct search *search);
