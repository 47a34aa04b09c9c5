/* What promises mean for a job that cannot start now, but could some day. Private to this folder.
 */
#pragma once

#include "manager/scheduler/fit/search.h"

/* The longest run time with which it would start now, past both promises and Reservations; or 0. */
int64_t explain_find_window(struct search *search);

/* Each gives a sentence for the caller to free. The first is for a job that has a promise. The
 * second gives NULL unless nothing but others' promises keeps the job waiting. */
char *explain_own_promise(const struct search *search);
char *explain_others_promises(struct search *search, int64_t window);
