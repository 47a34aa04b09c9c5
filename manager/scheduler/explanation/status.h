/* The live status of queues, cohorts, clusters and sets. */
#pragma once

#include "manager/scheduler/charges/claims.h"

/* See scheduler_collect_statuses(). */
bool explain_statuses(const struct configuration *configuration, const struct claims *claims,
                      size_t limit,
                      void (*visit)(void *context, const char *kind, const char *namespace,
                                    const char *name, json_t *status),
                      void *context);
