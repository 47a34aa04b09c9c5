/* The live status of queues, cohorts, clusters and sets. */
#pragma once

#include "manager/scheduler/configuration/configuration.h"

/* See scheduler_collect_statuses(). */
bool explain_statuses(const struct configuration *configuration, size_t limit,
                      void (*visit)(void *context, const char *kind, const char *namespace,
                                    const char *name, json_t *status),
                      void *context);
