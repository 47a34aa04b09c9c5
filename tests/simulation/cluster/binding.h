/* A model cluster's scheduler. */
#pragma once

#include "tests/simulation/cluster/storage.h"

/* It binds pods one by one, and knows no gangs. Of the nodes that a pod fits, tolerates and
 * requires, it takes one that the pod prefers, and then the emptiest. */
void binding_place_pods(struct storage *storage);
