/* Random fleets, queues and jobs, with the referee checking every decision.
 *
 *   FERRY_SIMULATION_SEEDS=20000   how many worlds to run
 *   FERRY_SIMULATION_FIRST=123     the first seed, to repeat a failure */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "tests/unit/manager/scheduler/random_world.h"
#include "tests/unit/manager/scheduler/scenario.h"

enum {
    DEFAULT_SEEDS = 50,
    STEPS = 250,
    RESIZE_SECONDS = 10,
    ROUND_LIMIT = 40, /* rounds of preemption in which a world must come to rest */
};

struct totals {
    int placements;
    int victims;
    int minimal_sets;
    int growths;
    int shrinks;
};

struct simulation {
    uint64_t seed;
    struct world world;
    struct scheduler *scheduler;
    struct map *shapes; /* so that jobs that are alike share one */
    struct scheduler_job *waiting[JOBS];
    struct scheduler_attempt *attempts[JOBS];
    struct placement placements[JOBS];
    int submitted;
    int preemptor;
    int victims[JOBS];
    int victim_count;
    bool calm;  /* nothing has begun to stop since the world was last at rest */
    bool alone; /* it was calm, and nobody else had a claim, when the victims were chosen */
    const char *fault;
    struct totals *totals;
};

static void note(struct simulation *simulation, const char *fault)
{
    if (!simulation->fault)
        simulation->fault = fault;
}

static struct scheduler_shape *shape_of(struct simulation *simulation, int id)
{
    json_auto_t *source = world_shape(&simulation->world.jobs[id]);
    SCOPED_FREE char *key = tree_dump(source);
    struct scheduler_shape *shape = map_get(simulation->shapes, key);
    if (!shape) {
        shape = scenario_create_shape(simulation->scheduler, source);
        map_put(simulation->shapes, key, shape);
    }
    return shape;
}

static void enqueue(struct simulation *simulation, int id)
{
    struct scheduler *scheduler = simulation->scheduler;
    struct world_job *job = &simulation->world.jobs[id];
    job->state = WORLD_WAITING;
    simulation->waiting[id] =
        scheduler_job_add(scheduler, shape_of(simulation, id),
                          &(struct scheduler_arrival){.id = id, .since = simulation->world.now});
    if (job->goes_first)
        scheduler_job_put_first(scheduler, simulation->waiting[id]);
    if (job->avoided == NONE)
        return;
    const char cluster[] = {(char)('0' + job->avoided / NODES), '\0'};
    const char node[] = {(char)('0' + job->avoided % NODES), '\0'};
    scheduler_job_avoid_node(scheduler, simulation->waiting[id], cluster, node, CLOCK_DAY);
}

/* A claim for a shrink that is not due yet shows in no decision. Gives how many have claims. */
static int note_preemptors(struct simulation *simulation)
{
    int count = 0;
    for (int id = 0; id < JOBS; id++) {
        struct world_job *job = &simulation->world.jobs[id];
        bool had_claim = job->has_claim;
        job->has_claim =
            job->state == WORLD_WAITING && scheduler_job_preempts(simulation->waiting[id]);
        if (job->has_claim) {
            job->claims += !had_claim;
            job->has_preempted = true;
            simulation->calm = false;
            count++;
        }
    }
    return count;
}

static void tell_pods(struct simulation *simulation, int id)
{
    world_tell_pods(&simulation->world.jobs[id], &simulation->placements[id], simulation->scheduler,
                    simulation->attempts[id]);
}

static void offer_terms(struct simulation *simulation, int id)
{
    const struct world_job *job = &simulation->world.jobs[id];
    struct dismissal items[PODS];
    const struct dismissal_order orders[POD_SETS] = {[LAST_SET] = world_order(job, items)};
    const struct scheduler_resizing terms = {&simulation->placements[id], shape_of(simulation, id),
                                             job->resize_at, true, orders};
    if (job->growth_limit)
        scheduler_attempt_allow_resize(simulation->scheduler, simulation->attempts[id], &terms);
}

static void allow_resize(struct simulation *simulation, int id)
{
    struct world_job *job = &simulation->world.jobs[id];
    job->resize_at = simulation->world.now + RESIZE_SECONDS * CLOCK_SECOND;
    random_order(&simulation->seed, job);
    offer_terms(simulation, id);
}

static void take_placement(struct simulation *simulation, int id, struct placement placement)
{
    placement_release(&simulation->placements[id]);
    simulation->placements[id] = placement;
    world_read_placement(&simulation->world.jobs[id], &placement);
    tell_pods(simulation, id);
}

static void resize(struct simulation *simulation, const struct scheduler_decision *decision)
{
    struct world_job *job = decision->owner;
    int id = (int)(job - simulation->world.jobs);
    struct world_job before = *job;
    take_placement(simulation, id, decision->placement);
    note(simulation, referee_check_resize(&simulation->world, id, &before, !simulation->calm));
    *(job->leaving ? &simulation->totals->shrinks : &simulation->totals->growths) += 1;
    job->resize_at = CLOCK_NEVER;
    (job->leaving ? offer_terms : allow_resize)(simulation, id);
}

static void end_any_pod(struct simulation *simulation, struct world_job *job)
{
    int node = random_below(&simulation->seed, NODES);
    while (job->pods[LAST_SET][node] == 0)
        node = (node + 1) % NODES;
    job->pods[LAST_SET][node]--;
    job->charged[LAST_SET]--;
}

static void recharge(struct simulation *simulation, int id)
{
    scheduler_attempt_recharge(simulation->scheduler, simulation->attempts[id],
                               &simulation->placements[id]);
    tell_pods(simulation, id);
}

/* Now and then, the pods that end are not those that the scheduler expected. */
static void finish_shrink(struct simulation *simulation, int id)
{
    struct world_job *job = &simulation->world.jobs[id];
    bool as_expected = random_below(&simulation->seed, 3) > 0;
    for (; job->leaving > 0; job->leaving--) {
        if (as_expected)
            referee_end_pods(job, 1);
        else
            end_any_pod(simulation, job);
    }
    simulation->placements[id].pod_sets[LAST_SET].leaving = 0;
    recharge(simulation, id);
    allow_resize(simulation, id);
}

static void release_pod(struct simulation *simulation, int id)
{
    struct world_job *job = &simulation->world.jobs[id];
    end_any_pod(simulation, job);
    job->has_released = true;
    simulation->placements[id].pod_sets[LAST_SET].released++;
    recharge(simulation, id);
    random_order(&simulation->seed, job);
    offer_terms(simulation, id);
}

static void judge_victims(struct simulation *simulation)
{
    if (simulation->victim_count == 0)
        return;
    note(simulation,
         referee_check_victims(&simulation->world, simulation->preemptor, simulation->victims,
                               simulation->victim_count, simulation->alone));
    simulation->totals->victims += simulation->victim_count;
    simulation->totals->minimal_sets += simulation->alone;
    struct world_job *preemptor = &simulation->world.jobs[simulation->preemptor];
    preemptor->has_preempted = preemptor->has_claim = true;
    preemptor->claims++;
    while (simulation->victim_count > 0) {
        struct world_job *victim =
            &simulation->world.jobs[simulation->victims[--simulation->victim_count]];
        victim->state = WORLD_STOPPING;
        victim->set_back = victim->has_preempted;
    }
    simulation->calm = false;
}

static void carry_out(struct simulation *simulation, struct scheduler_decision *decision)
{
    int id = (int)decision->job_id;
    if (decision->type != SCHEDULER_PREEMPT || id != simulation->preemptor)
        judge_victims(simulation);
    if (decision->type == SCHEDULER_RESIZE) {
        note_preemptors(simulation);
        resize(simulation, decision);
        return;
    }
    if (decision->type != SCHEDULER_PLACE) {
        if (simulation->victim_count == 0)
            simulation->alone = simulation->calm && note_preemptors(simulation) == 1;
        simulation->preemptor = id;
        simulation->victims[simulation->victim_count++] =
            (int)((struct world_job *)decision->owner - simulation->world.jobs);
        return;
    }
    struct world_job *job = &simulation->world.jobs[id];
    if (job->state != WORLD_WAITING)
        note(simulation, "a job was placed twice");
    job->state = WORLD_RUNNING;
    /* To take what was held for a preemptor counts as preempting. */
    job->has_preempted |= note_preemptors(simulation) > 0;
    job->placed_at = simulation->world.now;
    simulation->attempts[id] = decision->attempt;
    take_placement(simulation, id, decision->placement);
    scheduler_attempt_set_owner(decision->attempt, job);
    simulation->totals->placements++;
    note(simulation, referee_check_placement(&simulation->world, id, !simulation->calm));
    job->goes_first = false;
    job->avoided = NONE;
    allow_resize(simulation, id);
}

/* Follows the scheduler's own wake times, for as long as they are less than a second away. */
static void decide(struct simulation *simulation)
{
    struct scheduler_decision decision;
    int64_t *now = &simulation->world.now;
    for (int calls = 0; !simulation->fault; calls++) {
        int64_t wake = scheduler_wake_time(simulation->scheduler);
        if (wake >= *now + CLOCK_SECOND)
            break;
        *now = wake > *now ? wake : *now;
        if (calls > 10000)
            note(simulation, "the scheduler never rests");
        int64_t work = scheduler_work(simulation->scheduler);
        bool decided = scheduler_decide(simulation->scheduler, *now, &decision);
        /* A job whose hold yields may preempt twice running. Handing out a victim takes no work. */
        if (scheduler_work(simulation->scheduler) > work)
            judge_victims(simulation);
        if (decided)
            carry_out(simulation, &decision);
        note_preemptors(simulation);
    }
    judge_victims(simulation);
}

static void end_attempt(struct simulation *simulation, int id)
{
    scheduler_attempt_remove(simulation->scheduler, simulation->attempts[id]);
    simulation->world.jobs[id].stuck = false;
    if (simulation->world.jobs[id].state == WORLD_STOPPING)
        enqueue(simulation, id);
    else
        simulation->world.jobs[id].state = WORLD_ABSENT;
}

static int end_all(struct simulation *simulation)
{
    int ended = 0;
    for (int id = 0; id < JOBS; id++) {
        if (simulation->world.jobs[id].state >= WORLD_RUNNING) {
            end_attempt(simulation, id);
            ended++;
        }
    }
    return ended;
}

/* Gives the number of stops and shrinks that ended or became stuck. */
static int finish_stops(struct simulation *simulation)
{
    int count = 0;
    for (int id = 0; id < JOBS; id++) {
        struct world_job *job = &simulation->world.jobs[id];
        bool stops = job->state == WORLD_STOPPING && !job->stuck;
        bool shrinks = job->state == WORLD_RUNNING && job->leaving;
        count += stops || shrinks;
        if (shrinks) {
            finish_shrink(simulation, id);
        } else if (stops && random_below(&simulation->seed, 8) == 0) {
            job->stuck = true;
            scheduler_attempt_set_stuck(simulation->scheduler, simulation->attempts[id], true);
        } else if (stops) {
            end_attempt(simulation, id);
        }
    }
    return count;
}

static bool awaits_shrink(struct simulation *simulation)
{
    int64_t next = CLOCK_NEVER;
    for (const struct world_job *job = simulation->world.jobs; job < simulation->world.jobs + JOBS;
         job++)
        if (job->state == WORLD_RUNNING && job->growth_limit &&
            job->resize_at > simulation->world.now && job->resize_at < next)
            next = job->resize_at;
    if (next == CLOCK_NEVER || note_preemptors(simulation) == 0)
        return false;
    simulation->world.now = next;
    return true;
}

/* With no new jobs, victims that come straight back must not lead to victims without end, nor may
 * jobs grow and shrink for ever. */
static void come_to_rest(struct simulation *simulation)
{
    for (int round = 0; !simulation->fault; round++) {
        decide(simulation);
        if (finish_stops(simulation) == 0 && !awaits_shrink(simulation))
            break;
        if (round == ROUND_LIMIT)
            note(simulation, "preemption goes round in a cycle");
    }
    note(simulation, referee_check_idle(&simulation->world));
    simulation->calm = true;
    note_preemptors(simulation);
}

/* Left alone, the sizes of elastic jobs must settle. */
static void let_time_pass(struct simulation *simulation)
{
    const struct totals *totals = simulation->totals;
    for (int round = 0, before = -1; before != totals->growths + totals->shrinks; round++) {
        before = totals->growths + totals->shrinks;
        simulation->world.now += RESIZE_SECONDS * CLOCK_SECOND;
        come_to_rest(simulation);
        if (round == ROUND_LIMIT)
            note(simulation, "jobs grow and shrink without end");
    }
}

static void disturb_attempt(struct simulation *simulation, int id)
{
    struct world_job *job = &simulation->world.jobs[id];
    int roll = random_below(&simulation->seed, 8);
    if (roll == 0 && !job->leaving && !job->in_turn && job->charged[LAST_SET] > 1) {
        release_pod(simulation, id);
        return;
    }
    if (roll == 1) {
        job->state = WORLD_STOPPING;
        job->goes_first = true;
        job->avoided = job->cluster * NODES + job->order[0];
    }
    end_attempt(simulation, id);
}

static void disturb_job(struct simulation *simulation)
{
    int id = 1 + random_below(&simulation->seed, simulation->submitted + 1);
    enum world_state state = id < JOBS ? simulation->world.jobs[id].state : WORLD_ABSENT;
    if (state >= WORLD_RUNNING) {
        disturb_attempt(simulation, id);
    } else if (state == WORLD_WAITING && random_below(&simulation->seed, 2)) {
        scheduler_job_remove(simulation->scheduler, simulation->waiting[id]);
        simulation->world.jobs[id].state = WORLD_ABSENT;
    } else if (state == WORLD_WAITING) {
        json_auto_t *answer = scheduler_explain_job(simulation->scheduler, simulation->waiting[id],
                                                    simulation->world.now);
        if (!*tree_string(answer, "summary"))
            note(simulation, "a wait has no explanation");
    }
}

static void disturb_fleet(struct simulation *simulation)
{
    uint64_t *seed = &simulation->seed;
    struct world *world = &simulation->world;
    if (random_below(seed, 2)) {
        int cluster = random_below(seed, CLUSTERS);
        world->clusters[cluster].online = random_below(seed, 4) > 0;
        world->clusters[cluster].cordoned = random_below(seed, 5) == 0;
        world->clusters[cluster].nodes[random_below(seed, NODES)].down = random_below(seed, 4) == 0;
        random_standing(seed, &world->clusters[cluster].nodes[random_below(seed, NODES)]);
        world_tell_cluster(world, cluster, simulation->scheduler);
    } else {
        int queue = random_below(seed, QUEUES);
        world->accounts[queue].held = random_below(seed, 4) == 0;
        world->accounts[queue].strict = random_below(seed, 5) == 0;
        world_tell_account(world, queue, simulation->scheduler);
    }
}

static void check_status(void *context, const char *kind, const char *namespace, const char *name,
                         json_t *status)
{
    (void)namespace;
    struct simulation *simulation = context;
    int waiting = 0;
    for (int id = 0; id < JOBS; id++) {
        const struct world_job *job = &simulation->world.jobs[id];
        waiting += job->state == WORLD_WAITING && job->queue == *name - '0';
    }
    if (text_equal(kind, "LocalQueue") && tree_integer(status, -1, "pendingWorkloads") != waiting)
        note(simulation, "a queue's status miscounts its jobs");
}

/* Deleting something and making it again must lose no usage. */
static void recreate_something(struct simulation *simulation)
{
    static const char *const kinds[] = {"ClusterQueue",   "LocalQueue",    "Cohort",
                                        "ResourceFlavor", "WorkerCluster", "ClusterSet"};
    uint64_t *seed = &simulation->seed;
    const char *kind = kinds[random_below(seed, COUNT_OF(kinds))];
    scenario_configure(simulation->scheduler, "remove %s %d", kind, random_below(seed, ACCOUNTS));
    scheduler_remove_node(simulation->scheduler, "0", "1");
    scheduler_collect_statuses(simulation->scheduler, SIZE_MAX, check_status, simulation);
    world_tell_all(&simulation->world, simulation->scheduler);
}

static void take_step(struct simulation *simulation)
{
    int roll = random_below(&simulation->seed, 100);
    if (roll < 40 && simulation->submitted + 1 < JOBS) {
        random_job(&simulation->seed, &simulation->world.jobs[++simulation->submitted]);
        enqueue(simulation, simulation->submitted);
    } else if (roll < 87) {
        disturb_job(simulation);
    } else if (roll < 88) {
        recreate_something(simulation);
    } else if (roll < 92) {
        disturb_fleet(simulation);
    } else {
        simulation->world.now += random_below(&simulation->seed, 15) * CLOCK_SECOND;
    }
    if (random_below(&simulation->seed, 3) == 0)
        come_to_rest(simulation);
    else
        decide(simulation);
}

/* `distort`, unless NULL, changes the copy of the world that the scheduler is first told of. */
static const char *simulate(uint64_t seed, void (*distort)(struct world *), struct totals *totals)
{
    struct simulation simulation = {
        .seed = seed, .scheduler = scheduler_create(), .calm = true, .totals = totals};
    simulation.shapes = map_create();
    random_world(&simulation.seed, &simulation.world);
    struct world told = simulation.world;
    if (distort)
        distort(&told);
    world_tell_all(&told, simulation.scheduler);
    for (int step = 0; step < STEPS && !simulation.fault; step++)
        take_step(&simulation);
    let_time_pass(&simulation);
    do
        come_to_rest(&simulation);
    while (!simulation.fault && end_all(&simulation) > 0);
    for (int id = 0; id < JOBS; id++)
        placement_release(&simulation.placements[id]);
    scheduler_destroy(simulation.scheduler);
    map_destroy(simulation.shapes, NULL);
    return simulation.fault;
}

static void no_rule_is_broken(void **state)
{
    (void)state;
    struct totals totals = {0};
    int64_t first = scenario_setting("FERRY_SIMULATION_FIRST", 1);
    int64_t seeds = scenario_setting("FERRY_SIMULATION_SEEDS", DEFAULT_SEEDS);
    int failures = 0;
    for (int64_t seed = first; seed < first + seeds; seed++) {
        const char *fault = simulate((uint64_t)seed, NULL, &totals);
        if (fault && failures++ < 20)
            print_error("seed %lld: %s\n", (long long)seed, fault);
    }
    print_message("%d placements, %d victims, %d sets of victims checked for minimality, "
                  "%d growths, %d shrinks\n",
                  totals.placements, totals.victims, totals.minimal_sets, totals.growths,
                  totals.shrinks);
    assert_int_equal(failures, 0);
    assert_true(seeds < DEFAULT_SEEDS || (totals.placements > 0 && totals.minimal_sets > 0 &&
                                          totals.growths > 0 && totals.shrinks > 0));
}

static void inflate_quota(struct world *world)
{
    for (int queue = 0; queue < QUEUES; queue++)
        world->accounts[queue].quotas[0][0].nominal += 5;
}

static void inflate_nodes(struct world *world)
{
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        world->clusters[cluster].nodes[0].size[0] += 5;
}

static void hide_cluster(struct world *world)
{
    world->clusters[0].online = false;
}

static void trust_all_nodes(struct world *world)
{
    for (int cell = 0; cell < CLUSTERS * NODES; cell++)
        world->clusters[cell / NODES].nodes[cell % NODES].suspect = false;
}

static void widen_preemption(struct world *world)
{
    for (int queue = 0; queue < QUEUES; queue++)
        world->accounts[queue].within = POLICY_WIDER;
}

static void the_referee_notices_broken_rules(void **state)
{
    (void)state;
    static const struct {
        void (*distort)(struct world *);
        const char *fault;
    } rows[] = {
        {inflate_quota, "quota is overcommitted"},
        {inflate_nodes, "a node is overcommitted"},
        {hide_cluster, "a job waits that could start"},
        {trust_all_nodes, "pods are on a node that they should keep off"},
        {widen_preemption, "a victim is not allowed by the policy"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct totals totals = {0};
        uint64_t seed = 1;
        while (!text_equal(simulate(seed, rows[i].distort, &totals), rows[i].fault))
            assert_true(++seed < DEFAULT_SEEDS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_rule_is_broken),
        cmocka_unit_test(the_referee_notices_broken_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
