#include "tests/simulation/stories.h"

#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/world/world.h"

enum {
    RANDOM_JOBS = 12,
    MOST_PAUSES = 3
};

static void add_random_job(void)
{
    struct job *job = records_add_job();
    job->queue = world_chance(25) ? QUEUE_RED : (int)world_between(0, PLAN_QUEUES - 1);
    job->priority = (int)world_between(0, PLAN_PRIORITIES - 1);
    job->pods = world_chance(50) ? 1 : (int)world_between(2, 3);
    job->cpu_each = (int)world_between(1, 2);
    const struct plan_queue *queue = &plan_queues[job->queue];
    if (records_cpu_of(job) > queue->quota + queue->in_cohort)
        job->cpu_each = 1;
    job->fails = world_chance(20);
    job->duration = world_between(0, world_chance(20) ? 5 : 40 * CLOCK_SECOND);
    job->worker_overtime = world_chance(50) ? 0 : world_between(1, 2 * PLAN_FINISH_TIMEOUT);
    job->time_limit = world_chance(15) ? world_between(5, 30) * CLOCK_SECOND : 0;
    int64_t delay = world_between(1, STORIES_LENGTH);
    bool holds = world_chance(25);
    users_add(job, delay, holds, world_chance(15));
}

static void add_random_pause(void)
{
    bool drains = world_chance(70);
    int64_t delay = world_between(1, STORIES_LENGTH);
    int64_t duration = world_between(1, 10 * CLOCK_SECOND);
    if (world_chance(50))
        admin_pause_cluster((int)world_between(0, PLAN_CLUSTERS - 1), drains, delay, duration);
    else
        admin_pause_queue((int)world_between(0, PLAN_QUEUES - 1), drains, delay, duration);
}

void stories_tell_at_random(void)
{
    for (int count = 0; count < RANDOM_JOBS; count++)
        add_random_job();
    for (int64_t count = world_between(0, MOST_PAUSES); count > 0; count--)
        add_random_pause();
}

static struct job *add_job(int queue, int priority, int pods, int64_t duration)
{
    struct job *job = records_add_job();
    job->queue = queue;
    job->priority = priority;
    job->pods = pods;
    job->duration = duration;
    return job;
}

void stories_tell_set_piece(void)
{
    struct job *held = add_job(QUEUE_BLUE, 0, 1, CLOCK_HOUR);
    struct job *gang = add_job(QUEUE_SOLO, 0, 2, 3 * CLOCK_SECOND);
    struct job *urgent = add_job(QUEUE_SOLO, 1, 1, 100);
    urgent->cpu_each = 2;
    users_add(held, 100, true, true);
    users_add(gang, 100, false, false);
    users_add(urgent, 2 * CLOCK_SECOND, false, false);
}

void stories_fill_every_queue(void)
{
    for (int queue = 0; queue < PLAN_QUEUES; queue++)
        users_add(add_job(queue, 0, plan_queues[queue].quota, 0), 0, false, false);
}
