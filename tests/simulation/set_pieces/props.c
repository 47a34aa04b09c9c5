#include "tests/simulation/set_pieces/props.h"

#include "common/base/text.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/scenario.h"

#define PATIENCE (2 * CLOCK_MINUTE)

struct job *props_add_job(int queue, int priority, int pods, int64_t duration)
{
    struct job *job = records_add_job();
    job->queue = queue;
    job->priority = priority;
    job->pods = pods;
    job->duration = duration;
    return job;
}

void props_submit(struct job *job, int64_t delay)
{
    users_add(job, delay, (struct habits){0});
}

void props_run_in_the_east(struct job *job)
{
    admin_pause_cluster(WEST, false, 0, CLOCK_SECOND);
    props_submit(job, 100);
    scenario_pass_time(3 * CLOCK_SECOND);
}

void props_require(bool truth, const char *expectation)
{
    verdict_require(truth, VERDICT_STORY, expectation);
}

void props_await(const struct job *job, const char *state)
{
    int64_t end = world_elapsed() + PATIENCE;
    while (!text_equal(job->shown, state) && !job->outcome && !verdict_text() &&
           world_elapsed() < end)
        scenario_pass_time(100);
    props_require(text_equal(job->shown, state), world_format("%s is %s", job->name, state));
}

void props_await_end(const struct job *job, const char *state, int attempts)
{
    props_await(job, state);
    int count = 0;
    MAP_EACH (struct attempt, attempt, records.attempts)
        count += attempt->job == job;
    props_require(count == attempts,
                  world_format("%s has had %d attempts, and not %d", job->name, attempts, count));
}

void props_evict(const struct job *job)
{
    props_await(job, "Running");
    const struct attempt *attempt = props_attempt_of(job);
    if (attempt)
        machines_evict_pods(worker_machines(attempt->cluster),
                            __builtin_ctz(attempt->nodes_used | 1U << KUBELETS_LIMIT));
    scenario_pass_time(12 * CLOCK_SECOND);
}

const struct attempt *props_attempt_of(const struct job *job)
{
    const struct attempt *latest = NULL;
    MAP_EACH (struct attempt, attempt, records.attempts)
        if (attempt->job == job)
            latest = attempt;
    return latest;
}
