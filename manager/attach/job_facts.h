/* All that this folder asks the job core about a stored job. */
#pragma once

#include "manager/objects/owner.h"

struct jobs;

struct job_facts {
    enum job_state state;
    /* The cluster shows it as placed, but the manager has yet to hear from that worker. */
    bool awaits_cluster;
    int64_t expires_at; /* when its TTL ends, on the steady clock; or CLOCK_NEVER */
};

struct job_facts job_facts_of(struct jobs *jobs, const struct object *origin);

/* Why the job waits, for the caller to free(). NULL if that is not known. */
char *job_facts_why_waiting(struct jobs *jobs, const struct object *origin);
