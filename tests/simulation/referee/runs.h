/* Watches what runs on the worker clusters, for second copies, second runs and quota. */
#pragma once

#include "tests/simulation/cluster/storage.h"

void runs_watch(struct storage *storage, int cluster);
