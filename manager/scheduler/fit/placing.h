/* Writing down a search's plan. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* For the caller to release. */
struct placement plan_placement(const struct search *search);
