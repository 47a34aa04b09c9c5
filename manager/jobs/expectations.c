#include "manager/jobs/expectations.h"

#include "manager/jobs/parts.h"
#include "manager/jobs/roster.h"

const struct start_estimate expectations_while_held = {.reason = "it is held"};
static const struct start_estimate at_standstill = {.reason = "the manager places no jobs for now"};

bool expectations_prepare(struct jobs *jobs)
{
    return jobs->standstill || scheduler_look_ahead(jobs->scheduler, clock_steady());
}

bool expectations_start(struct jobs *jobs, int64_t origin_id, struct start_estimate *estimate)
{
    const struct roster_entry *entry = roster_find(jobs->roster, origin_id);
    if (!entry || !job_state_is_waiting(entry->state))
        return false;
    if (!entry->queued)
        *estimate = expectations_while_held;
    else if (jobs->standstill)
        *estimate = at_standstill;
    else
        *estimate = scheduler_estimate_job(jobs->scheduler, entry->queued, clock_steady());
    return true;
}

struct start_estimate expectations_start_of_shape(struct jobs *jobs, const struct shape *shape,
                                                  struct run_terms run)
{
    return jobs->standstill ? at_standstill
                            : scheduler_estimate_shape(jobs->scheduler, shape, run, clock_steady());
}

struct run_time expectations_run_time(struct jobs *jobs, int64_t origin_id)
{
    const struct roster_entry *entry = roster_find(jobs->roster, origin_id);
    return entry && entry->queued ? scheduler_expected_run_time(entry->queued)
                                  : (struct run_time){0};
}
