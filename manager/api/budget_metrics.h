/* The gauges of /metrics that tell of budgets and past use. */
#pragma once

#include "manager/jobs/jobs.h"

void budget_metrics_write(struct buffer *out, struct jobs *jobs);
