/* The `cluster` member of a report, for a backend that serves every namespace. */
#pragma once

#include "adapters/adapter.h"

/* Lists the kinds for which `runs` is true, or with NULL all of them. New reference. */
json_t *description_create(const char *backend, bool (*runs)(const struct adapter *adapter),
                           const char *notice);
