/* What follows from the jobs for users to see: origins' statuses and Events, usage, metrics, and
 * the statuses of queues and clusters. None of it changes a job. */
#pragma once

#include "manager/recovery/orphans.h"

struct views;

struct views *views_create(struct jobs *jobs, struct clusters *clusters, struct orphans *orphans);
/* Accepts NULL. */
void views_destroy(struct views *views);
