/* The Events that tell `kubectl describe` why a job waits, or what is wrong with a pod. They are
 * worked out when asked for and never stored, because they change whenever anything moves. */
#pragma once

#include "manager/api/filter.h"

/* The Event for the Pending job or the pod that a filter on Events names, or NULL. New reference.
 */
json_t *present_event(struct api *api, const struct filter *filter);
