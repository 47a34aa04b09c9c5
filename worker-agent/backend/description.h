/* The `cluster` member of a report. */
#pragma once

#include "adapters/adapter.h"

/* Appends to its `kinds`. */
void description_add_kind(json_t *kinds, const struct adapter *adapter);

/* For a backend that serves every namespace. Lists the kinds for which `runs` is true, or with NULL
 * all of them. New reference. */
json_t *description_create(const char *backend, bool (*runs)(const struct adapter *adapter),
                           const char *notice);
