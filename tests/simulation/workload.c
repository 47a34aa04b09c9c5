#include "tests/simulation/workload.h"

#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/world/world.h"

enum {
    RANDOM_JOBS = 12,
    MOST_PAUSES = 3
};

static void choose_form(struct job *job)
{
    job->form =
        world_chance(55) ? FORM_PLAIN : (enum job_form)world_between(FORM_ELASTIC, FORM_STAGED);
    job->pods = job->form == FORM_PLAIN && world_chance(40) ? 1 : (int)world_between(2, 3);
    if (job->form == FORM_ELASTIC || (job->form == FORM_INDEXED && world_chance(60)))
        job->fewest_pods = (int)world_between(1, job->pods - 1);
    if (job->form == FORM_ELASTIC)
        job->most_pods = job->pods + (int)world_between(0, 2);
    if (job->form == FORM_INDEXED)
        job->completions = job->pods + (int)world_between(0, 2);
    if (job->form == FORM_STAGED)
        job->completions = (int)world_between(1, 3);
}

/* A gang that restarts its pods would never end if its program failed. */
static void choose_temper(struct job *job)
{
    job->fails = world_chance(15);
    job->replaces_pods = !job->fails && world_chance(job->form == FORM_ELASTIC ? 90 : 40);
    job->is_fragile = !job->replaces_pods && world_chance(40);
    job->stubborn_for = world_chance(15) ? 25 : 0;
    job->stall_timeout = world_chance(40) ? WORKLOAD_STALL_TIMEOUT : 0;
    if (world_chance(20))
        job->max_recoveries = (int)world_between(0, 1);
}

/* Most jobs crowd into one queue, and the later ones tend to be the more urgent. */
static void add_random_job(int crowded_queue)
{
    struct job *job = records_add_job();
    int64_t delay = world_between(1, WORKLOAD_LENGTH);
    job->queue = world_chance(35) ? crowded_queue : (int)world_between(0, PLAN_QUEUES - 1);
    job->priority = (int)(world_chance(60) ? (delay - 1) * PLAN_PRIORITIES / WORKLOAD_LENGTH
                                           : world_between(0, PLAN_PRIORITIES - 1));
    choose_form(job);
    job->cpu_each = (int)world_between(1, 2);
    const struct plan_queue *queue = &plan_queues[job->queue];
    if (records_fewest_pods(job) * job->cpu_each > queue->quota + queue->in_cohort)
        job->cpu_each = 1;
    choose_temper(job);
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
