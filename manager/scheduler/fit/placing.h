/* Writing down a search's plan. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* For the caller to release. */
struct placement plan_placement(const struct search *search);
/* Has the placement's pods prefer the nodes of its forecast, if the cluster lets them. */
void placing_steer(struct placement *placement, const struct capacity *cluster);
