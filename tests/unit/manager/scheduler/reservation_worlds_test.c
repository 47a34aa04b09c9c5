/* Random fleets, Reservations and honest jobs, against a checker that reads only the objects, their
 * statuses and the placements. It takes the same variables as simulation_test.c, and
 * FERRY_SCALE=full tries a larger fleet. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/support/work.h"
#include "tests/unit/manager/scheduler/scenario.h"

#define LONGEST_RUN (3 * CLOCK_HOUR) /* and every Reservation's lead time */
#define LONGEST_STOP (10 * CLOCK_MINUTE)
#define CALENDAR_OFFSET (1000 * CLOCK_DAY)

enum {
    DEFAULT_SEEDS = 60,
    TEAM_JOBS = 60,
    PLANS = 4,
    MOST_KEPT = 2,
    JOBS = 1 + TEAM_JOBS + PLANS * MOST_KEPT,
    NODE_GPUS = 8
};

struct job {
    char queue[8];
    int priority;
    int pods;
    int gpus;
    int64_t arrives_at;
    int64_t length;
    int64_t declared; /* or 0 */
    struct scheduler_attempt *attempt;
    struct placement placement;
    int64_t leaves_at;
    bool has_arrived;
    bool is_evicted;
    bool is_done;
};

/* A Reservation. With `kept`, it is for the queue of its name, whose jobs arrive as it starts. */
struct plan {
    char name[8];
    int64_t made_at;
    int64_t start;
    int64_t end;
    int kept;
    int cluster; /* of a maintenance, which closes the nodes below `closed` */
    int closed;
    bool is_made;
    bool is_owed; /* nothing excuses it from giving what it keeps */
};

struct world {
    unsigned seed;
    unsigned dice;
    struct scheduler *scheduler;
    int64_t now;
    int clusters;
    int nodes;
    struct job jobs[JOBS];
    int job_count;
    struct plan plans[PLANS];
    json_t *statuses;
};

static struct {
    int starts_beside;
    int guests_served;
    int evictions;
} seen;

static int roll(struct world *world, int sides)
{
    return rand_r(&world->dice) % sides;
}

#define CHECK(world, holds, ...)                                                                   \
    do {                                                                                           \
        if (!(holds))                                                                              \
            fail_msg("world %u, minute %" PRId64 ": %s", (world)->seed,                            \
                     (world)->now / CLOCK_MINUTE, text_format(__VA_ARGS__));                       \
    } while (0)

/* Making a world */

static void add_job(struct world *world, const char *queue, struct job job)
{
    text_store(job.queue, sizeof(job.queue), queue);
    world->jobs[++world->job_count] = job;
}

static void add_plan(struct world *world, int index)
{
    struct plan *plan = &world->plans[index];
    plan->start = LONGEST_RUN + LONGEST_STOP + roll(world, 600) * CLOCK_MINUTE;
    plan->end = plan->start + (10 + roll(world, 200)) * CLOCK_MINUTE;
    plan->made_at = world->seed % 4 ? 0 : plan->start - roll(world, 120) * CLOCK_MINUTE;
    plan->kept = roll(world, 1 + MOST_KEPT);
    plan->cluster = roll(world, world->clusters);
    plan->closed = 1 + roll(world, world->nodes);
    snprintf(plan->name, sizeof(plan->name), "r%d", index);
    if (plan->kept)
        scenario_configure(world->scheduler, "queue %s f:gpu=%d 'cohortName':'all'", plan->name,
                           plan->kept * NODE_GPUS);
    for (int i = 0; i < plan->kept; i++)
        add_job(world, plan->name,
                (struct job){.pods = 1,
                             .gpus = NODE_GPUS,
                             .arrives_at = plan->start,
                             .length = 5 * CLOCK_MINUTE,
                             .declared = roll(world, 2) * (5 * CLOCK_MINUTE)});
}

static void populate(struct world *world)
{
    struct scheduler *scheduler = world->scheduler;
    world->clusters = 1 + roll(world, 3);
    world->nodes = 2 + roll(world, 4);
    scheduler_set_calendar(scheduler, CALENDAR_OFFSET);
    scenario_configure(scheduler, "set ResourceFlavor f");
    scenario_configure(scheduler, "set Namespace ml");
    scenario_configure(scheduler, "set WorkloadPriorityClass p1 'value':1");
    for (int i = 0; i < world->clusters; i++)
        scenario_configure(scheduler, "cluster c%d %d gpu=%d", i, world->nodes, NODE_GPUS);
    for (int i = 0; i < 2; i++)
        scenario_configure(
            scheduler, "queue t%d f:gpu=%d 'cohortName':'all','preemption':{%s}", i,
            NODE_GPUS * (1 + roll(world, world->clusters * world->nodes / 2)),
            roll(world, 2) ? ""
                           : "'withinClusterQueue':'LowerPriority','reclaimWithinCohort':'Any'");
    for (int i = 0; i < PLANS; i++)
        add_plan(world, i);
    for (int i = 0; i < TEAM_JOBS; i++) {
        struct job job = {.priority = roll(world, 4) == 0};
        job.pods = 1 + roll(world, 2);
        job.gpus = 1 << roll(world, 4);
        job.arrives_at = roll(world, 800) * CLOCK_MINUTE;
        job.length = (1 + roll(world, 150)) * CLOCK_MINUTE;
        job.declared = roll(world, 4) ? job.length + roll(world, 30) * CLOCK_MINUTE : 0;
        add_job(world, roll(world, 2) ? "t0" : "t1", job);
    }
}

static void make_reservation(struct world *world, struct plan *plan)
{
    SCOPED(buffer_release) struct buffer what = {0};
    if (plan->kept == 1)
        buffer_format(&what, "'queues':['%s'],'nodeCount':1", plan->name);
    else if (plan->kept)
        buffer_format(&what, "'queues':['%s'],'resources':{'nvidia.com/gpu':%d}", plan->name,
                      plan->kept * NODE_GPUS - 1);
    else
        buffer_format(&what, "'clusters':['c%d']", plan->cluster);
    for (int i = 0; !plan->kept && plan->closed < world->nodes && i < plan->closed; i++)
        buffer_format(&what, "%s'n%d'%s", i ? "," : ",'nodes':[", i,
                      i + 1 == plan->closed ? "]" : "");
    scenario_configure(world->scheduler,
                       "set Reservation %s 'spec':{'start':'%s','end':'%s','leadTime':'3h',%s}",
                       plan->name, clock_format(plan->start + CALENDAR_OFFSET).text,
                       clock_format(plan->end + CALENDAR_OFFSET).text, buffer_text(&what));
    plan->is_made = true;
}

/* The checker */

static void keep_status(void *statuses, const char *kind, const char *namespace, const char *name,
                        json_t *status)
{
    (void)namespace;
    if (text_equal(kind, "Reservation"))
        tree_set(statuses, json_incref(status), name);
}

static void read_statuses(struct world *world)
{
    while (scheduler_collect_statuses(world->scheduler, 3, keep_status, world->statuses))
        continue;
}

static bool is_on(const struct world *world, const struct job *job, const struct plan *plan)
{
    const struct pod_set_placement *set = job->placement.pod_sets;
    const json_t *place = tree_find(tree_get(world->statuses, plan->name, "clusters"), "name",
                                    job->placement.cluster);
    for (size_t i = 0; i < set->node_count; i++)
        if (plan->kept ? tree_contains_string(tree_get(place, "nodes"), set->nodes[i].node)
                       : job->placement.cluster[1] - '0' == plan->cluster &&
                             set->nodes[i].node[1] - '0' < plan->closed)
            return true;
    return false;
}

static void check_start(struct world *world, const struct job *job)
{
    int64_t end = world->now + (job->declared ? job->declared : LONGEST_RUN);
    read_statuses(world);
    for (const struct plan *plan = world->plans; plan < world->plans + PLANS; plan++) {
        if (!plan->is_made || world->now >= plan->end || end <= plan->start ||
            text_equal(job->queue, plan->name))
            continue;
        seen.starts_beside++;
        CHECK(world, !is_on(world, job, plan), "job %td was started into %s", job - world->jobs,
              plan->name);
    }
}

/* Its jobs must be over, as far as anyone can tell, before any other Reservation begins; and none
 * may have come too late to keep its own room and quota. */
static bool is_owed(const struct world *world, const struct plan *plan)
{
    for (const struct plan *other = world->plans; other < world->plans + PLANS; other++)
        if (other->made_at != 0 ||
            (other != plan && other->start < plan->start + LONGEST_RUN && plan->start < other->end))
            return false;
    return plan->kept > 0;
}

static void check_reservation(struct world *world, const struct plan *plan)
{
    const char *phase = world->now >= plan->end     ? "Ended"
                        : world->now >= plan->start ? "Active"
                                                    : "Pending";
    CHECK(world, text_equal(tree_string(world->statuses, plan->name, "phase"), phase),
          "%s is not %s", plan->name, phase);
    bool must_be_clear =
        text_equal(phase, "Active") && plan->made_at == 0 && (!plan->kept || plan->is_owed);
    for (int id = 1; must_be_clear && id <= world->job_count; id++) {
        const struct job *job = &world->jobs[id];
        if (!text_equal(job->queue, plan->name)) {
            CHECK(world, !job->attempt || !is_on(world, job, plan), "job %d runs in %s", id,
                  plan->name);
        } else if (world->now == plan->start) {
            CHECK(world, job->attempt && is_on(world, job, plan), "job %d did not get %s", id,
                  plan->name);
            seen.guests_served++;
        }
    }
}

/* Running it */

static void enqueue(struct world *world, struct job *job)
{
    SCOPED_FREE char *amounts = text_format("gpu=%d", job->gpus);
    json_auto_t *encoded = scenario_shape(job->queue, job->priority, job->pods, amounts);
    struct scheduler_shape *shape = scenario_create_shape(world->scheduler, encoded);
    scheduler_job_add(world->scheduler, shape,
                      &(struct scheduler_arrival){job - world->jobs, world->now, job->arrives_at,
                                                  .run = {.declared = job->declared}});
    scheduler_shape_release(world->scheduler, shape);
    job->has_arrived = true;
}

static void take_events(struct world *world)
{
    for (struct plan *plan = world->plans; plan < world->plans + PLANS; plan++)
        if (!plan->is_made && plan->made_at <= world->now)
            make_reservation(world, plan);
    for (struct job *job = world->jobs + 1; job <= world->jobs + world->job_count; job++) {
        if (job->attempt && job->leaves_at <= world->now) {
            scheduler_attempt_remove(world->scheduler, TAKE(job->attempt));
            placement_release(&job->placement);
            job->is_done = !job->is_evicted;
            job->has_arrived = job->is_done;
        }
        if (!job->has_arrived && job->arrives_at <= world->now)
            enqueue(world, job);
    }
}

static void follow_decision(struct world *world, const struct scheduler_decision *decision)
{
    struct job *job =
        decision->type == SCHEDULER_PLACE ? &world->jobs[decision->job_id] : decision->owner;
    job->is_evicted = decision->type != SCHEDULER_PLACE;
    if (job->is_evicted) {
        CHECK(world, decision->type == SCHEDULER_PREEMPT, "a job was drained");
        int64_t stops_at = world->now + 1 + roll(world, LONGEST_STOP);
        job->leaves_at = stops_at < job->leaves_at ? stops_at : job->leaves_at;
        seen.evictions++;
        return;
    }
    job->attempt = decision->attempt;
    job->placement = decision->placement;
    job->leaves_at = world->now + job->length;
    scheduler_attempt_set_owner(job->attempt, job);
    check_start(world, job);
}

static int64_t next_event(const struct world *world)
{
    int64_t next = scheduler_wake_time(world->scheduler);
    for (const struct plan *plan = world->plans; plan < world->plans + PLANS; plan++)
        if (!plan->is_made && plan->made_at < next)
            next = plan->made_at;
    for (const struct job *job = world->jobs + 1; job <= world->jobs + world->job_count; job++) {
        int64_t time = job->attempt       ? job->leaves_at
                       : job->has_arrived ? CLOCK_NEVER
                                          : job->arrives_at;
        next = time < next ? time : next;
    }
    return next;
}

static void run_world(unsigned seed)
{
    struct world *world =
        &(struct world){seed, seed, scheduler_create(), .statuses = json_object()};
    populate(world);
    for (struct plan *plan = world->plans; plan < world->plans + PLANS; plan++)
        plan->is_owed = is_owed(world, plan);
    for (int steps = 0; world->now != CLOCK_NEVER; world->now = next_event(world)) {
        struct scheduler_decision decision;
        take_events(world);
        do {
            CHECK(world, ++steps < 100000, "the scheduler never comes to rest");
            if (scheduler_decide(world->scheduler, world->now, &decision))
                follow_decision(world, &decision);
        } while (scheduler_wake_time(world->scheduler) <= world->now);
        read_statuses(world);
        for (const struct plan *plan = world->plans; plan < world->plans + PLANS; plan++)
            if (plan->is_made)
                check_reservation(world, plan);
    }
    for (int id = 1; id <= world->job_count; id++)
        CHECK(world, world->jobs[id].is_done, "job %d never ran", id);
    scheduler_destroy(world->scheduler);
    json_decref(world->statuses);
}

static void no_job_runs_into_one_and_its_queues_get_what_is_kept(void **state)
{
    (void)state;
    int64_t first = scenario_setting("FERRY_SIMULATION_FIRST", 1);
    int64_t seeds = scenario_setting("FERRY_SIMULATION_SEEDS", DEFAULT_SEEDS);
    for (int64_t seed = first; seed < first + seeds; seed++)
        run_world((unsigned)seed);
    print_message("%d starts beside a Reservation, %d jobs served by one, %d evictions\n",
                  seen.starts_beside, seen.guests_served, seen.evictions);
    assert_true(seeds < DEFAULT_SEEDS ||
                (seen.starts_beside > 0 && seen.guests_served > 0 && seen.evictions > 0));
}

/* Work on a large fleet */

/* The most that one call does, until the scheduler is at rest. */
static int64_t settle(struct scheduler *scheduler, int64_t now, int *placed, double *longest)
{
    int64_t most = 0;
    while (scheduler_wake_time(scheduler) <= now) {
        struct scheduler_decision decision;
        int64_t before = scheduler_work(scheduler);
        double began = scenario_milliseconds();
        if (scheduler_decide(scheduler, now, &decision)) {
            placement_release(&decision.placement);
            ++*placed;
        }
        double took = scenario_milliseconds() - began;
        *longest = took > *longest ? took : *longest;
        most =
            scheduler_work(scheduler) - before > most ? scheduler_work(scheduler) - before : most;
    }
    return most;
}

/* In this world, two promises are for nodes that are closed until they are due. */
static void promises_beyond_a_closure_come_to_rest(void **state)
{
    (void)state;
    run_world(137);
}

/* In this one, a kept node is promised to another queue's job from the end of the Reservation. */
static void a_job_takes_its_kept_node_though_that_is_promised(void **state)
{
    (void)state;
    run_world(614);
}

/* In this one, such a promise is on the kept node while a preemptor's claim is on the quota. */
static void a_job_takes_its_kept_quota_though_the_node_is_promised(void **state)
{
    (void)state;
    run_world(27693);
}

static void a_review_goes_in_slices(void **state)
{
    (void)state;
    int nodes = scenario_scaled(1000, 5000);
    int clusters = scenario_scaled(8, 20);
    struct scheduler *scheduler = scheduler_create();
    scenario_configure(scheduler, "set ResourceFlavor f");
    scenario_configure(scheduler, "set Namespace ml");
    scenario_configure(scheduler, "queue q f:gpu=9999999");
    scenario_configure(scheduler, "queue guest f:gpu=9999999");
    for (int i = 0; i < clusters; i++)
        scenario_configure(scheduler, "cluster c%d %d gpu=8", i, nodes);
    int64_t id = 0;
    for (; id < (int64_t)clusters * nodes; id++) {
        json_auto_t *placement = test_json(
            "{'cluster':'c%d','clusterQueue':'q','namespace':'ml','queue':'q','podSets':[{'name':"
            "'main','count':1,'requests':{'nvidia.com/gpu':4},'nodes':{'n%d':1}}]}",
            (int)(id / nodes), (int)(id % nodes));
        scenario_add_attempt(scheduler, placement, id + 1);
    }
    int placed = 0;
    double longest = 0;
    settle(scheduler, 0, &placed, &longest);
    for (int i = 0; i < 10; i++)
        scenario_configure(scheduler,
                           "set Reservation r%d 'spec':{'start':'1970-01-01T01:00:00Z',"
                           "'end':'1970-01-01T02:00:00Z',%s}",
                           i, i ? "'queues':['guest'],'nodeCount':64" : "'clusters':['c0','c1']");
    double review = 0;
    int64_t work_before = scheduler_work(scheduler);
    int64_t most = settle(scheduler, 0, &placed, &review);
    assert_true(most < (scheduler_work(scheduler) - work_before) / 3);

    json_auto_t *encoded = scenario_shape("q", 0, 16, "gpu=4");
    struct scheduler_shape *shape = scenario_create_shape(scheduler, encoded);
    for (int i = 0; i < 100; i++)
        scheduler_job_add(scheduler, shape, &(struct scheduler_arrival){.id = ++id});
    longest = 0;
    assert_true(settle(scheduler, 0, &placed, &longest) < WORK_SLICE);
    assert_int_equal(placed, 100);
    print_message("%d nodes: the longest slice of a review took %.2f ms, and placement %.2f ms\n",
                  clusters * nodes, review, longest);
    scheduler_destroy(scheduler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_job_runs_into_one_and_its_queues_get_what_is_kept),
        cmocka_unit_test(promises_beyond_a_closure_come_to_rest),
        cmocka_unit_test(a_job_takes_its_kept_node_though_that_is_promised),
        cmocka_unit_test(a_job_takes_its_kept_quota_though_the_node_is_promised),
        cmocka_unit_test(a_review_goes_in_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
