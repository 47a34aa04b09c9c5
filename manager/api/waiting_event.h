/* The Event that tells `kubectl describe` why a job waits. It is worked out when asked for and
 * never stored, because the reason changes whenever any other job moves. */
#pragma once

#include "manager/api/filter.h"

/* The Event for the Pending job that a filter on Events names, or NULL. New reference. */
json_t *waiting_event(struct api *api, const struct filter *filter);
