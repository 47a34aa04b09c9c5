/* When a blocked job is given a promise, and when that is made afresh. */
#pragma once

#include "manager/scheduler/turn.h"

/* For a job that has just failed to start, but could some day. It may get its queue's promise, or
 * have its own renewed or dropped. The search's `retry_at` says when that should next be looked at,
 * and the search is of no other use afterwards. */
void promises_review(const struct turn_context *context, struct scheduler_job *job,
                     struct search *search);
