/* Which Reservations are in a job's way. Private to this folder. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* For a job that cannot start now, but could some day. Adds sentences to `details`. If nothing but
 * Reservations keeps it waiting, it gives a summary for the caller to free, and otherwise NULL. */
char *explain_reservations(struct search *search, json_t *details);
