/* Random jobs that take time, on random fleets, with a naive checker of order and of promises.
 * It takes the same variables as simulation_test.c. */
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tests/unit/manager/scheduler/random_world.h"
#include "tests/unit/manager/scheduler/scenario.h"

enum {
    DEFAULT_SEEDS = 24,
    FLEET_CLUSTERS = 2,
    FLEET_NODES = 3,
    NODE_GPUS = 8,
    TEAMS = 3,
    PRIORITIES = 3,
    MOST_PODS = 3,
    VARIANTS = 4, /* of each size, so that far more shapes wait than one wake has patience for */
    RUNS = 200,
    LONGEST = 1000, /* seconds */
};

struct run {
    enum {
        UNSUBMITTED,
        WAITING,
        RUNNING,
        ENDED
    } state;
    int team, priority, pods, gpus, variant;
    int64_t submitted_at, duration, expected;
    int64_t due; /* the earliest start that it was owed, or CLOCK_NEVER */
    int64_t started_at;
    int cluster;
    int on_node[FLEET_NODES];
    struct scheduler_attempt *attempt;
    struct placement placement;
};

/* Ways to tell the scheduler less than the checker expects of it. */
enum distortion {
    TRUTH,
    NO_PROMISES,
    NO_PRIORITIES,
    OLDEST_FIRST,
    LONGER_TIMES
};

struct fleet {
    enum distortion distortion;
    struct scheduler *scheduler;
    struct scheduler_shape *shapes[TEAMS][PRIORITIES][MOST_PODS][NODE_GPUS][VARIANTS];
    int teams;
    int quota[TEAMS];
    bool promises;
    bool shortest_first; /* only with one team, whose order is then that of all jobs */
    struct run runs[RUNS];
    int64_t now;
    const char *fault;
    int overtakings;
    int promises_kept;
};

#define EACH_RUN(each, fleet)                                                                      \
    for (struct run * (each) = (fleet)->runs; (each) < (fleet)->runs + RUNS; (each)++)

static void note(struct fleet *fleet, const char *fault)
{
    if (!fleet->fault)
        fleet->fault = fault;
}

/* The checker */

static bool is_ahead(const struct fleet *fleet, const struct run *left, const struct run *right)
{
    if (left->priority != right->priority)
        return left->priority > right->priority;
    int64_t difference = left->submitted_at + left->expected * 2 / 3 -
                         (right->submitted_at + right->expected * 2 / 3);
    return fleet->shortest_first && difference ? difference < 0 : left < right;
}

/* If all that are expected to end by then have. */
static bool fits_at(struct fleet *fleet, const struct run *run, int64_t time)
{
    int used[FLEET_CLUSTERS][FLEET_NODES] = {0};
    int quota = fleet->quota[run->team];
    EACH_RUN (other, fleet) {
        if (other->state != RUNNING || other->started_at + other->expected <= time)
            continue;
        quota -= other->team == run->team ? other->pods * other->gpus : 0;
        for (int node = 0; node < FLEET_NODES; node++)
            used[other->cluster][node] += other->on_node[node] * other->gpus;
    }
    for (int cluster = 0; cluster < FLEET_CLUSTERS; cluster++) {
        int pods = 0;
        for (int node = 0; node < FLEET_NODES; node++)
            pods += (NODE_GPUS - used[cluster][node]) / run->gpus;
        if (pods >= run->pods && quota >= run->pods * run->gpus)
            return true;
    }
    return false;
}

static int64_t earliest_start(struct fleet *fleet, const struct run *run)
{
    int64_t earliest = fits_at(fleet, run, fleet->now) ? fleet->now : CLOCK_NEVER;
    EACH_RUN (other, fleet) {
        int64_t end = other->started_at + other->expected;
        if (other->state == RUNNING && end < earliest && fits_at(fleet, run, end))
            earliest = end;
    }
    return earliest;
}

static struct run *first_waiting(struct fleet *fleet)
{
    struct run *first = NULL;
    EACH_RUN (run, fleet)
        if (run->state == WAITING && (!first || is_ahead(fleet, run, first)))
            first = run;
    return first;
}

/* Other teams' promises are the scheduler's own choice, so with those only the first job is sure of
 * its right. */
static bool has_right_to_start(struct fleet *fleet, const struct run *run)
{
    const struct run *first = first_waiting(fleet);
    if (!fits_at(fleet, run, fleet->now))
        return false;
    return !fleet->promises || run == first ||
           (fleet->teams == 1 && fleet->now + run->expected <= earliest_start(fleet, first));
}

static void check_order(struct fleet *fleet, const struct run *starting)
{
    if (!fits_at(fleet, starting, fleet->now))
        note(fleet, "a job started that does not fit");
    EACH_RUN (run, fleet)
        if (run->state == WAITING && is_ahead(fleet, run, starting) &&
            has_right_to_start(fleet, run))
            note(fleet, "a job started before one that is ahead of it");
}

static void check_rest(struct fleet *fleet)
{
    struct run *first = first_waiting(fleet);
    EACH_RUN (run, fleet) {
        if (run->state == WAITING && has_right_to_start(fleet, run))
            note(fleet, "a job waits that could start");
        if (run != first)
            run->due = CLOCK_NEVER;
    }
    int64_t earliest = first && fleet->promises ? earliest_start(fleet, first) : CLOCK_NEVER;
    if (first && earliest > first->due)
        note(fleet, "a promise was put off");
    if (first)
        first->due = earliest;
}

/* The play */

static void start(struct fleet *fleet, const struct scheduler_decision *decision)
{
    struct run *run = &fleet->runs[decision->job_id - 1];
    struct run *first = first_waiting(fleet);
    assert_int_equal(decision->type, SCHEDULER_PLACE);
    check_order(fleet, run);
    int64_t owed = earliest_start(fleet, first);
    run->state = RUNNING;
    run->started_at = fleet->now;
    run->attempt = decision->attempt;
    run->placement = decision->placement;
    run->cluster = run->placement.cluster[0] - '0';
    for (size_t i = 0; i < run->placement.pod_sets->node_count; i++) {
        const struct node_share *share = &run->placement.pod_sets->nodes[i];
        run->on_node[share->node[1] - '0'] += (int)share->pods;
    }
    fleet->promises_kept += run->due != CLOCK_NEVER;
    fleet->overtakings += fleet->promises && run != first;
    if (fleet->promises && run != first && earliest_start(fleet, first) > owed)
        note(fleet, "a promise was put off");
    EACH_RUN (other, fleet)
        if (is_ahead(fleet, run, other))
            other->due = CLOCK_NEVER;
}

static void submit(struct fleet *fleet, struct run *run)
{
    int priority = fleet->distortion == NO_PRIORITIES ? 0 : run->priority;
    struct scheduler_shape **shape =
        &fleet->shapes[run->team][priority][run->pods - 1][run->gpus - 1][run->variant];
    if (!*shape) {
        SCOPED_FREE char *queue = text_format("q%d", run->team);
        SCOPED_FREE char *amounts = text_format("gpu=%d,memory=%d", run->gpus, 1 + run->variant);
        json_auto_t *source = scenario_shape(queue, priority, run->pods, amounts);
        *shape = scenario_create_shape(fleet->scheduler, source);
    }
    int64_t id = run - fleet->runs + 1;
    int64_t told =
        run->expected + (fleet->distortion == LONGER_TIMES ? CLOCK_MINUTE * (id % 9) : 0);
    struct run_terms terms =
        id % 3 ? (struct run_terms){.declared = told} : (struct run_terms){.limit = told};
    scheduler_job_add(fleet->scheduler, *shape,
                      &(struct scheduler_arrival){id, fleet->now, fleet->now, terms});
    run->state = WAITING;
}

static void end(struct fleet *fleet, struct run *run)
{
    scheduler_learn(fleet->scheduler, &run->placement, run->duration);
    scheduler_attempt_remove(fleet->scheduler, run->attempt);
    run->state = ENDED;
}

static void decide(struct fleet *fleet)
{
    struct scheduler_decision decision;
    for (int calls = 0; scheduler_wake_time(fleet->scheduler) <= fleet->now; calls++) {
        assert_true(calls < 10000);
        if (scheduler_decide(fleet->scheduler, fleet->now, &decision))
            start(fleet, &decision);
    }
}

/* CLOCK_NEVER once all is over. */
static int64_t next_event(struct fleet *fleet)
{
    int64_t next = CLOCK_NEVER;
    EACH_RUN (run, fleet) {
        int64_t time = run->state == UNSUBMITTED ? run->submitted_at
                       : run->state == RUNNING   ? run->started_at + run->duration
                                                 : CLOCK_NEVER;
        next = time < next ? time : next;
    }
    return next;
}

static void configure_team(struct fleet *fleet, int team)
{
    json_auto_t *queue = test_json(
        "{'kind':'ClusterQueue','metadata':{'name':'q%d','annotations':{'ferry.dev/order':'%s',"
        "'ferry.dev/reserve-after':'%s'}},'spec':{'namespaceSelector':{},'resourceGroups':[{"
        "'coveredResources':['nvidia.com/gpu','memory'],'flavors':[{'name':'f','resources':["
        "{'name':'nvidia.com/gpu','nominalQuota':%d},{'name':'memory','nominalQuota':'1Gi'}]}]}]}}",
        team,
        fleet->shortest_first && fleet->distortion != OLDEST_FIRST ? "ShortestFirst"
                                                                   : "OldestFirst",
        fleet->promises && fleet->distortion != NO_PROMISES ? "" : "never", fleet->quota[team]);
    scheduler_set_object(fleet->scheduler, queue);
    scenario_configure(fleet->scheduler, "set LocalQueue q%d 'spec':{'clusterQueue':'q%d'}", team,
                       team);
}

static void set_up(struct fleet *fleet, uint64_t seed)
{
    fleet->scheduler = scheduler_create();
    fleet->promises = random_below(&seed, 4) > 0;
    fleet->teams = random_below(&seed, 2) ? 1 : TEAMS;
    fleet->shortest_first = fleet->teams == 1 && random_below(&seed, 2);
    scenario_configure(fleet->scheduler, "set ResourceFlavor f");
    for (int priority = 1; priority < PRIORITIES; priority++)
        scenario_configure(fleet->scheduler, "set WorkloadPriorityClass p%d 'value':%d", priority,
                           priority);
    for (int cluster = 0; cluster < FLEET_CLUSTERS; cluster++)
        scenario_configure(fleet->scheduler, "cluster %d %d gpu=%d,memory=1Gi", cluster,
                           FLEET_NODES, NODE_GPUS);
    for (int team = 0; team < fleet->teams; team++) {
        fleet->quota[team] = MOST_PODS * NODE_GPUS + random_below(&seed, 32);
        configure_team(fleet, team);
    }
    int64_t time = CLOCK_DAY;
    int pace = 10 + random_below(&seed, 200);
    EACH_RUN (run, fleet) {
        *run = (struct run){.submitted_at = time += random_below(&seed, pace) * CLOCK_SECOND,
                            .due = CLOCK_NEVER};
        run->team = random_below(&seed, fleet->teams);
        run->priority = random_below(&seed, 2) ? 0 : random_below(&seed, PRIORITIES);
        run->pods = 1 + random_below(&seed, MOST_PODS);
        run->gpus = 1 + random_below(&seed, NODE_GPUS);
        run->variant = random_below(&seed, VARIANTS);
        run->duration = (1 + random_below(&seed, 1 + random_below(&seed, LONGEST))) * CLOCK_SECOND;
        run->expected = run->duration * (1 + random_below(&seed, 3));
    }
}

static struct fleet *play(uint64_t seed, enum distortion distortion)
{
    struct fleet *fleet = memory_allocate(sizeof(*fleet));
    fleet->distortion = distortion;
    set_up(fleet, seed);
    while (!fleet->fault && (fleet->now = next_event(fleet)) != CLOCK_NEVER) {
        EACH_RUN (run, fleet) {
            if (run->state == RUNNING && run->started_at + run->duration == fleet->now)
                end(fleet, run);
            if (run->state == UNSUBMITTED && run->submitted_at == fleet->now)
                submit(fleet, run);
        }
        decide(fleet);
        check_rest(fleet);
    }
    EACH_RUN (run, fleet)
        placement_release(&run->placement);
    scheduler_destroy(fleet->scheduler);
    return fleet;
}

static void order_is_exact_and_promises_are_kept(void **state)
{
    (void)state;
    int64_t first = scenario_setting("FERRY_SIMULATION_FIRST", 1);
    int64_t seeds = scenario_setting("FERRY_SIMULATION_SEEDS", DEFAULT_SEEDS);
    int failures = 0;
    int overtakings = 0;
    int kept = 0;
    for (int64_t seed = first; seed < first + seeds; seed++) {
        SCOPED_FREE struct fleet *fleet = play((uint64_t)seed, TRUTH);
        if (fleet->fault && failures++ < 20)
            print_error("seed %lld: %s\n", (long long)seed, fleet->fault);
        overtakings += fleet->overtakings;
        kept += fleet->promises_kept;
    }
    print_message("%d promises kept, and %d jobs started ahead of one\n", kept, overtakings);
    assert_int_equal(failures, 0);
    assert_true(seeds < DEFAULT_SEEDS || (kept > 0 && overtakings > 0));
}

/* In this world a job is refused a promise, and then tried again while it lacks only quota. */
static void a_refused_job_is_promised_the_room_that_comes_free(void **state)
{
    (void)state;
    SCOPED_FREE struct fleet *fleet = play(1583, TRUTH);
    assert_null(fleet->fault);
}

static void the_checker_notices_broken_rules(void **state)
{
    (void)state;
    static const struct {
        enum distortion distortion;
        const char *fault;
    } rows[] = {{NO_PROMISES, "a promise was put off"},
                {NO_PRIORITIES, "a job started before one that is ahead of it"},
                {OLDEST_FIRST, "a job started before one that is ahead of it"},
                {LONGER_TIMES, "a job waits that could start"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        bool noticed = false;
        for (uint64_t seed = 1; !noticed; seed++) {
            assert_true(seed < 100);
            SCOPED_FREE struct fleet *fleet = play(seed, rows[i].distortion);
            noticed = text_equal(fleet->fault, rows[i].fault);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_is_exact_and_promises_are_kept),
        cmocka_unit_test(a_refused_job_is_promised_the_room_that_comes_free),
        cmocka_unit_test(the_checker_notices_broken_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
