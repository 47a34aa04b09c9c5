/* What keeps a job from preempting at all, though its queue's policies allow it. Such a job still
 * takes back what elastic jobs have grown by. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* Whether any of its pods has `preemptionPolicy: Never`, itself or through its PriorityClass. */
bool bans_job_never_preempts(const struct search *search);

/* A job does not preempt for a resource of which it asks more than its queue's nominal quota,
 * unless a cohort below the root has that much of its own to spare, or the queue may preempt in
 * order to borrow, or there is fair sharing. Gives such a charge of the selected flavors, or NULL.
 */
const struct quota_charge *bans_find_excess(const struct search *search);

/* A sentence on whichever ban holds for all of its flavors, for the caller to free; or NULL. This
 * changes the selected flavors. */
char *bans_explain(struct search *search);
