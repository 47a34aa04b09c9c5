/* Finds the queues that nothing can serve, and what workers lack for them. */
#pragma once

#include "manager/scheduler/order/routes.h"

/* Appends findings; see common/model/checkup.h. */
void explain_check_up(const struct configuration *configuration, struct routes *routes,
                      json_t *findings);
