/* A control loop of a model cluster. Some time after any change, it looks at all that is stored. */
#pragma once

#include "tests/simulation/cluster/storage.h"

struct controller;

struct controller *controller_start(struct storage *storage, int64_t longest_lag,
                                    void (*reconcile)(struct storage *storage));
/* It does nothing for this long. */
void controller_stall(struct controller *controller, int64_t duration);
