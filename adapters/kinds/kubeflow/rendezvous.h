/* Where the nodes of an elastic PyTorchJob meet. */
#pragma once

#include "adapters/kind.h"

/* The name of the set's pod that hosts the rendezvous, for the caller to free(). NULL if none of
 * its pods does, or if that cannot be told. */
char *rendezvous_find_host(const struct adapter *adapter, const json_t *job,
                           const struct pod_set *set);
