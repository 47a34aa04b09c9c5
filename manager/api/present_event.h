/* The Events that tell `kubectl describe` why a job waits, what is wrong with a pod, and what their
 * worker warns of. They are worked out when asked for and never stored, because they change
 * whenever anything moves. */
#pragma once

#include "manager/api/filter.h"

/* Those of the job or the pod that a filter on Events names. A new array. */
json_t *present_events(struct api *api, const struct filter *filter);
