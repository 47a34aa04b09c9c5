#include "tests/simulation/workload.h"

#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/world/world.h"

enum {
    RANDOM_JOBS = 12,
    MOST_PAUSES = 3
};

/* Most jobs crowd into one queue, and the later ones tend to be the more urgent. */
static void add_random_job(int crowded_queue)
{
    struct job *job = records_add_job();
    int64_t delay = world_between(1, WORKLOAD_LENGTH);
    job->queue = world_chance(35) ? crowded_queue : (int)world_between(0, PLAN_QUEUES - 1);
    job->priority = (int)(world_chance(60) ? (delay - 1) * PLAN_PRIORITIES / WORKLOAD_LENGTH
                                           : world_between(0, PLAN_PRIORITIES - 1));
    job->pods = world_chance(50) ? 1 : (int)world_between(2, 3);
    job->cpu_each = (int)world_between(1, 2);
    const struct plan_queue *queue = &plan_queues[job->queue];
    if (records_cpu_of(job) > queue->quota + queue->in_cohort)
        job->cpu_each = 1;
    job->fails = world_chance(20);
    job->duration = world_between(0, world_chance(20) ? 5 : 40 * CLOCK_SECOND);
    job->worker_overtime = world_chance(50) ? 0 : world_between(1, 2 * PLAN_FINISH_TIMEOUT);
    job->time_limit = world_chance(15) ? world_between(5, 30) * CLOCK_SECOND : 0;
    struct habits habits = {.holds = world_chance(25)};
    habits.deletes = world_chance(15);
    users_add(job, delay, habits);
}

static void add_random_pause(void)
{
    bool drains = world_chance(70);
    int64_t delay = world_between(1, WORKLOAD_LENGTH);
    int64_t duration = world_between(1, 10 * CLOCK_SECOND);
    if (world_chance(50))
        admin_pause_cluster((int)world_between(0, PLAN_CLUSTERS - 1), drains, delay, duration);
    else
        admin_pause_queue((int)world_between(0, PLAN_QUEUES - 1), drains, delay, duration);
}

void workload_add_at_random(void)
{
    int crowded_queue = (int)world_between(0, PLAN_QUEUES - 1);
    for (int count = 0; count < RANDOM_JOBS; count++)
        add_random_job(crowded_queue);
    for (int64_t count = world_between(0, MOST_PAUSES); count > 0; count--)
        add_random_pause();
}

void workload_fill_every_queue(void)
{
    for (int queue = 0; queue < PLAN_QUEUES; queue++) {
        struct job *job = records_add_job();
        job->queue = queue;
        job->pods = plan_queues[queue].quota;
        users_add(job, 0, (struct habits){0});
    }
}
