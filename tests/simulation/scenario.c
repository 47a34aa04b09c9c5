#include "tests/simulation/scenario.h"

#include <unistd.h>

#include "common/model/marks.h"
#include "manager/lifecycle/lifecycle.h"
#include "tests/simulation/model_cluster.h"
#include "tests/simulation/users.h"
#include "tests/unit/support.h"

#define TIME_PER_JOB (6 * CLOCK_SECOND)
#define LONGEST_FAULT (45 * CLOCK_SECOND) /* past every time-out, and the pause after a start */
#define PATIENCE (5 * CLOCK_MINUTE)
enum {
    STEP_LIMIT = 1000000 /* for a loop in which no time passes */
};

static const char *const cluster_names[] = {"east", "west"};

static struct {
    struct scenario scenario;
    struct outcome outcome;
    struct model_cluster *clusters[COUNT_OF(cluster_names)];
    bool counting; /* commits */
    bool storming;
    int commit_trouble; /* percent */
} run;

static enum commit_fate decide_commit(void)
{
    if (!run.counting)
        return COMMIT_SUCCEEDS;
    enum commit_fate fate = COMMIT_SUCCEEDS;
    if (++run.outcome.commits == run.scenario.commit)
        fate = run.scenario.fate;
    else if (run.storming && world_chance(run.commit_trouble))
        fate = (enum commit_fate)world_between(COMMIT_FAILS, COMMIT_CRASH_AFTER);
    run.outcome.fates[fate]++;
    return fate;
}

static void create(json_t *object)
{
    struct error error;
    json_t *stored =
        manager_process_write(WRITE_CREATE, tree_string(object, "kind"), NULL, object, &error);
    if (!stored)
        fail_msg("%s", error.message);
    json_decref(stored);
    json_decref(object);
}

#define KUEUE(kind, metadata, rest)                                                                \
    "{'apiVersion': 'kueue.x-k8s.io/v1beta2', 'kind': '" kind "', 'metadata': {" metadata          \
    "}, " rest "}"

static void on_configured(void *context, const struct error *failure)
{
    (void)context;
    assert_null(failure);
    run.counting = true;
    run.storming = run.scenario.stormy;
}

static void configure(void)
{
    for (size_t index = 0; index < COUNT_OF(cluster_names); index++) {
        create(test_json("{'apiVersion': 'ferry.dev/v1', 'kind': 'WorkerCluster',"
                         " 'metadata': {'name': '%s'}, 'spec': {'finishTimeout': '10s'}}",
                         cluster_names[index]));
        run.clusters[index] = model_cluster_create(cluster_names[index]);
    }
    create(test_json("{'apiVersion': 'ferry.dev/v1', 'kind': 'ClusterSet',"
                     " 'metadata': {'name': 'all'}, 'spec': {'clusters': ['east', 'west'],"
                     " 'onClusterLost': 'Wait', 'lostAfter': '5s'}}"));
    create(test_json(KUEUE("ResourceFlavor", "'name': 'default'", "'spec': {}")));
    create(test_json(KUEUE("WorkloadPriorityClass", "'name': 'ordinary'", "'value': 1")));
    create(test_json(KUEUE("WorkloadPriorityClass", "'name': 'urgent'", "'value': 2")));
    create(test_json(
        KUEUE("ClusterQueue",
              "'name': 'default', 'annotations': {'" ANNOTATION_CLUSTER_SET "': 'all'}",
              "'spec': {'namespaceSelector': {},"
              " 'preemption': {'withinClusterQueue': 'LowerPriority'},"
              " 'resourceGroups': [{'coveredResources': ['cpu'], 'flavors': [{'name': 'default',"
              "   'resources': [{'name': 'cpu', 'nominalQuota': '%d'}]}]}]}"),
        REFEREE_QUOTA));
    create(
        test_json(KUEUE("LocalQueue", "'name': 'default'", "'spec': {'clusterQueue': 'default'}")));
    manager_process_when_durable(on_configured, NULL);
}

static void add_random_jobs(void)
{
    for (int count = 0; count < run.scenario.jobs; count++) {
        struct job *job = referee_add_job();
        job->urgent = world_chance(50);
        job->cpu = (int)world_between(1, job->urgent ? 3 : 2);
        job->fails = world_chance(20);
        job->duration = world_between(0, world_chance(30) ? 5 : 25 * CLOCK_SECOND);
        int64_t delay = world_between(1, run.scenario.jobs * TIME_PER_JOB);
        bool holds = world_chance(40);
        users_add(job, delay, holds, world_chance(20));
    }
}

/* The first is held and then deleted; the second is preempted by the third, and runs again. */
static void add_set_piece(void)
{
    const struct {
        int cpu;
        bool urgent;
        int64_t delay;
        int64_t duration;
    } parts[] = {{1, true, 100, CLOCK_HOUR}, {2, false, 100, 1500}, {3, true, 1000, 100}};
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        struct job *job = referee_add_job();
        job->cpu = parts[index].cpu;
        job->urgent = parts[index].urgent;
        job->duration = parts[index].duration;
        users_add(job, parts[index].delay, index == 0, index == 0);
    }
}

static void lose_mirror(struct model_cluster *cluster)
{
    if (run.outcome.lost_mirrors < LIFECYCLE_RETRY_LIMIT)
        run.outcome.lost_mirrors += model_cluster_lose_mirror(cluster);
}

static void strike(void *context)
{
    if (!run.storming)
        return;
    size_t index = (size_t)world_between(0, COUNT_OF(cluster_names) - 1);
    struct model_cluster *cluster = run.clusters[index];
    int64_t duration = world_between(1, world_chance(75) ? 4 * CLOCK_SECOND : LONGEST_FAULT);
    const char *what = NULL;
    switch (world_between(0, 5)) {
    case 0:
        what = "the manager is frozen";
        manager_process_loop()->frozen_until = world_elapsed() + duration;
        break;
    case 1:
        what = "the agent is frozen";
        model_cluster_agent(cluster)->frozen_until = world_elapsed() + duration;
        break;
    case 2:
        what = "the agent is cut off";
        network_isolate(model_cluster_agent(cluster), duration);
        break;
    default:
        what = "nothing else";
        if (world_chance(50))
            lose_mirror(cluster);
        if (world_chance(80)) {
            what = "the agent is down";
            model_cluster_crash_agent(cluster, duration);
        }
    }
    world_note("FAULT: %s (%s) for %lld ms", what, cluster_names[index], (long long)duration);
    world_after(NULL, world_between(1, 20 * CLOCK_SECOND), strike, context);
}

static void run_until(bool (*condition)(void), int64_t limit)
{
    int64_t end = world_elapsed() + limit;
    for (int steps = 0; !referee_verdict() && world_elapsed() < end; steps++) {
        if (condition && condition())
            return;
        referee_require(steps < STEP_LIMIT && world_step(), VERDICT_STUCK, "time stands still");
        manager_process_reap();
    }
}

static bool jobs_have_ended(void)
{
    return users_are_done() && referee_all_ended();
}

static bool is_at_rest(void)
{
    for (size_t index = 0; index < COUNT_OF(cluster_names); index++)
        if (!model_cluster_is_empty(run.clusters[index]))
            return false;
    return jobs_have_ended() && manager_process_is_alive();
}

static void storm(void)
{
    network_set_trouble((int)world_between(0, 6));
    run.commit_trouble = (int)world_between(0, 20);
    world_after(NULL, world_between(1, 5 * CLOCK_SECOND), strike, NULL);
    run_until(NULL, 2 * TIME_PER_JOB * run.scenario.jobs);
    world_note("the storm is over");
    network_set_trouble(0);
    run.storming = false;
}

/* A last job that needs all of the quota shows that none has leaked, whatever a status says. */
static void settle_and_check(void)
{
    run_until(jobs_have_ended, PATIENCE);
    struct job *last = referee_add_job();
    last->cpu = REFEREE_QUOTA;
    users_add(last, 0, false, false);
    run_until(is_at_rest, PATIENCE);
    run.counting = false;
    run_until(NULL, CLOCK_SECOND); /* for the queue's status */
    run_until(manager_process_is_alive, PATIENCE);
    if (!referee_verdict())
        referee_check_manager();
    referee_require(is_at_rest(), VERDICT_STUCK, "something is left on a cluster");
}

struct outcome scenario_run(struct scenario scenario)
{
    run = (__typeof__(run)){.scenario = scenario};
    char *folder = test_folder_create();
    assert_int_equal(chdir(folder), 0); /* which keeps its random name out of the account */
    world_begin(scenario.seed);
    network_begin();
    referee_begin();
    users_begin();
    manager_process_begin(decide_commit);
    configure();
    sabotage_set(scenario.sabotage);
    if (scenario.stormy) {
        add_random_jobs();
        storm();
    } else {
        add_set_piece();
    }
    settle_and_check();

    run.outcome.verdict = referee_verdict();
    run.outcome.network = network_counts();
    run.outcome.referee = referee_counts();
    for (size_t index = 0; index < COUNT_OF(cluster_names); index++)
        model_cluster_destroy(run.clusters[index]);
    manager_process_end();
    sabotage_set(SABOTAGE_NONE);
    referee_end();
    world_end();
    assert_int_equal(chdir("/"), 0);
    test_folder_remove(folder);
    return run.outcome;
}
