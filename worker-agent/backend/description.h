/* Builds a backend's report on its cluster as a whole. */
#pragma once

#include "adapters/adapter.h"
#include "common/model/report.h"

void description_add_kind(struct cluster_report *description, const struct adapter *adapter);
void description_add_namespace(struct cluster_report *description, const char *namespace);

/* For a backend that serves every namespace. Lists the kinds for which `runs` is true, or with NULL
 * all of them. */
struct cluster_report description_create(const char *backend,
                                         bool (*runs)(const struct adapter *adapter),
                                         const char *notice);
