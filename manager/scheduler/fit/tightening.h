/* Choosing the nodes of a plan that can start now, so as to leave whole nodes for large jobs. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* Gives the plan the nodes that fit it best, unless only its own hold it. A Spread set that is
 * nearly full has little left to spread into, so there those may be on another cluster. */
void tightening_choose_nodes(struct search *search);
