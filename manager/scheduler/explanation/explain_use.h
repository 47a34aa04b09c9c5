/* What users are told of past use and budgets. Private to this folder. */
#pragma once

#include "common/model/shape.h"
#include "manager/scheduler/configuration/configuration.h"

/* Appends sentences for a job that may be tried. */
void explain_use(const struct configuration *configuration, const struct shape *shape, int64_t now,
                 json_t *details);

/* Each adds to a queue's status what applies to it. */
void explain_use_set_budget(json_t *status, const struct meter *meter);
void explain_use_set_averages(json_t *status, const struct local_queue_facts *local);
