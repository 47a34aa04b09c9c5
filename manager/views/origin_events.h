/* The Events that tell a job's owner what has happened to it. Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"

/* `origin` may be an outline. */
int origin_events_write(struct jobs *jobs, const struct job_change *change, const json_t *origin,
                        struct error *error);
