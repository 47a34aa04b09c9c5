#include "manager/scheduler/start_estimates.h"

#include "manager/scheduler/parts.h"

bool scheduler_look_ahead(struct scheduler *scheduler, int64_t now)
{
    scheduler_refresh(scheduler);
    return outlook_look_ahead(scheduler->outlook, now);
}

struct start_estimate scheduler_estimate_job(struct scheduler *scheduler,
                                             const struct scheduler_job *job, int64_t now)
{
    scheduler_refresh(scheduler);
    if (lines_job_id(job) <= routes_paused_through(scheduler->routes))
        return (struct start_estimate){.reason = "the manager has yet to hear from the clusters"};
    return outlook_estimate_job(scheduler->outlook, job, now);
}

struct start_estimate scheduler_estimate_shape(struct scheduler *scheduler,
                                               const struct shape *shape, struct run_terms run,
                                               int64_t now)
{
    scheduler_refresh(scheduler);
    SCOPED(routing_release) struct routing routing = routing_find(scheduler->configuration, shape);
    struct search_subject subject = scheduler_newcomer(scheduler, shape, &routing, run, now);
    return outlook_estimate_newcomer(scheduler->outlook, &subject, now);
}

struct run_time scheduler_expected_run_time(const struct scheduler_job *job)
{
    return lines_job_estimate(job).stated;
}

int64_t scheduler_count_estimates(const struct scheduler *scheduler, enum start_sureness sureness,
                                  enum start_outcome outcome)
{
    return outlook_count(scheduler->outlook, sureness, outcome);
}
