/* No call's work may grow with the backlog, the attempts or the fleet. The tests assert counted
 * work and only print times. FERRY_SCALE=full runs them with a million shapes, 100,000 attempts and
 * 5,000 nodes, which is worth doing in an optimised build. */
#include <malloc.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/support/work.h"
#include "tests/unit/manager/scheduler/scenario.h"

enum {
    CALL_LIMIT = WORK_SLICE + WORK_SLICE / 4,
    CLASSES = 5,
    ATTEMPTS_PER_NODE = 20,
};

struct bench {
    struct scheduler *scheduler;
    struct shape shape; /* of one cpu, and changed for each job */
    int64_t now;
    int64_t last_id;
    int64_t work_before;
    int64_t most_work;
    double started;
    double longest;
};

static void begin_call(struct bench *bench)
{
    bench->work_before = scheduler_work(bench->scheduler);
    bench->started = scenario_milliseconds();
}

static void end_call(struct bench *bench)
{
    int64_t work = scheduler_work(bench->scheduler) - bench->work_before;
    double time = scenario_milliseconds() - bench->started;
    bench->most_work = work > bench->most_work ? work : bench->most_work;
    bench->longest = time > bench->longest ? time : bench->longest;
}

#define MEASURE(bench, ...) (begin_call(bench), __VA_ARGS__, end_call(bench))

static void check_calls(struct bench *bench, const char *what, int64_t limit)
{
    print_message("%s: at most %lld of work and %.2f ms in a call\n", what,
                  (long long)bench->most_work, bench->longest);
    assert_in_range(bench->most_work, 1, limit);
    bench->most_work = 0;
    bench->longest = 0;
}

/* False once nothing more can be decided at this time. The placement is left out. */
static bool decide(struct bench *bench, struct scheduler_decision *decision)
{
    bool decided = false;
    while (!decided && scheduler_wake_time(bench->scheduler) <= bench->now)
        MEASURE(bench, decided = scheduler_decide(bench->scheduler, bench->now, decision));
    if (decided)
        placement_release(&decision->placement);
    return decided;
}

static void settle(struct bench *bench)
{
    struct scheduler_decision decision;
    assert_false(decide(bench, &decision));
}

static int create(void **state)
{
    struct bench *bench = *state = memory_allocate(sizeof(*bench));
    json_auto_t *shape = scenario_shape("q", 0, 1, "cpu=1,memory=1");
    bench->scheduler = scheduler_create();
    bench->shape = shape_decode(shape);
    bench->shape.demand.pod_sets[0].tolerations =
        test_json("[{'key':'dedicated','operator':'Equal','value':'ml','effect':'NoSchedule'}]");
    scenario_configure(bench->scheduler, "set ResourceFlavor f");
    scenario_configure(bench->scheduler, "queue q f:cpu=1G,memory=1Ei");
    for (int class = 1; class <= CLASSES; class ++)
        scenario_configure(bench->scheduler, "set WorkloadPriorityClass p%d 'value':%d", class,
                           class);
    return 0;
}

static int destroy(void **state)
{
    struct bench *bench = *state;
    scheduler_destroy(bench->scheduler);
    shape_release(&bench->shape);
    free(bench);
    return 0;
}

static void add_nodes(struct bench *bench, int count)
{
    scenario_configure(bench->scheduler, "cluster a 0 -");
    for (int i = 0; i < count; i++)
        scenario_configure(bench->scheduler,
                           "node a n%d cpu=%d,memory=1Ti 'labels':{'host':'n%d','number':'%d',"
                           "'zone':'z%d','os':'linux'}",
                           i, ATTEMPTS_PER_NODE, i, i, i % 4);
}

/* Makes the bench's shape unlike every earlier one. Takes over `selector`. */
static void vary(struct bench *bench, int class, json_t *selector)
{
    struct pod_set_demand *set = bench->shape.demand.pod_sets;
    set->requests.items[1].amount++;
    json_decref(set->node_selector);
    set->node_selector = selector;
    free(bench->shape.workload_priority_class);
    bench->shape.workload_priority_class = text_format("p%d", class);
}

static struct scheduler_job *submit(struct bench *bench)
{
    struct scheduler_shape *shape = scheduler_shape_create(bench->scheduler, &bench->shape);
    struct scheduler_job *job = scheduler_job_add(
        bench->scheduler, shape, &(struct scheduler_arrival){.id = ++bench->last_id});
    scheduler_shape_release(bench->scheduler, shape);
    return job;
}

/* Job N has the class 1 + N % CLASSES, if there were none before. Gives the last. */
static struct scheduler_job *add_backlog(struct bench *bench, int count)
{
    struct scheduler_job *last = NULL;
    for (int i = 1; i <= count; i++) {
        vary(bench, 1 + i % CLASSES, json_pack("{s:o}", "zone", json_sprintf("z%d", i % 4)));
        last = submit(bench);
    }
    return last;
}

/* Fills the nodes with attempts of class p1, a round at a time. Gives the last. */
static struct scheduler_attempt *fill_nodes(struct bench *bench, int nodes)
{
    json_auto_t *source = test_json(
        "{'cluster':'a','clusterQueue':'q','namespace':'ml','queue':'q','priority':1,"
        "'workloadPriorityClass':'p1','podSets':[{'name':'main','count':1,'nodes':{'n':1},"
        "'requests':{'cpu':'1','memory':'1Gi'},'flavors':{'cpu':'f','memory':'f'}}]}");
    SCOPED(placement_release) struct placement placement = placement_decode(source);
    struct pod_set_placement *set = placement.pod_sets;
    struct scheduler_attempt *attempt = NULL;
    for (int i = 0; i < nodes * ATTEMPTS_PER_NODE; i++) {
        free(set->nodes[0].node);
        set->nodes[0].node = text_format("n%d", i % nodes);
        struct pod_group group = {set->name, set->nodes[0].node, set->requests, 1};
        attempt = scheduler_attempt_add(bench->scheduler, &placement, ++bench->last_id, 0);
        scheduler_attempt_set_pods(bench->scheduler, attempt, &group, 1);
    }
    return attempt;
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT: the sanitizer's own name */
#define ALLOCATED_BYTES() __sanitizer_get_current_allocated_bytes()
#else
#define ALLOCATED_BYTES() mallinfo2().uordblks
#endif

static void waiting_jobs_and_attempts_are_small(void **state)
{
    struct bench *bench = *state;
    size_t count = (size_t)scenario_scaled(4000, 1000000);
    int nodes = scenario_scaled(100, 5000);
    add_nodes(bench, nodes);
    size_t before = ALLOCATED_BYTES();
    double start = scenario_milliseconds();
    for (size_t i = 0; i < count; i++) {
        vary(
            bench, 1 + (int)i % CLASSES,
            json_pack("{s:o,s:s}", "example.com/team", json_sprintf("team-%zu", i), "os", "linux"));
        submit(bench);
    }
    size_t each = (ALLOCATED_BYTES() - before) / count;
    print_message("%zu jobs that all differ: %zu bytes each, added in %.0f ms\n", count, each,
                  scenario_milliseconds() - start);
    assert_in_range(each, 100, 550);

    before = ALLOCATED_BYTES();
    start = scenario_milliseconds();
    fill_nodes(bench, nodes);
    each = (ALLOCATED_BYTES() - before) / ((size_t)nodes * ATTEMPTS_PER_NODE);
    print_message("%d attempts: %zu bytes each, added in %.0f ms\n", nodes * ATTEMPTS_PER_NODE,
                  each, scenario_milliseconds() - start);
    assert_in_range(each, 100, 800);
}

/* The work of submitting jobs and trying each. */
static int64_t submit_some(struct bench *bench, bool fit)
{
    const int count = scenario_scaled(40, 2000);
    int64_t before = scheduler_work(bench->scheduler);
    double start = scenario_milliseconds();
    for (int i = 0; i < count; i++) {
        struct scheduler_decision decision;
        char *summary;
        vary(bench, 1 + i % CLASSES, json_pack("{s:o}", "zone", json_sprintf("z%d", i % 4)));
        assert_false(
            scheduler_shape_is_hopeless(bench->scheduler, &bench->shape, NULL, 0, &summary));
        submit(bench);
        assert_int_equal(scheduler_decide(bench->scheduler, 0, &decision), fit);
        if (fit)
            placement_release(&decision.placement);
    }
    print_message("a submit, its check and its try: %.1f us\n",
                  (scenario_milliseconds() - start) * 1e3 / count);
    return scheduler_work(bench->scheduler) - before;
}

static void a_submit_costs_the_same_behind_a_backlog(void **state)
{
    struct bench *bench = *state;
    add_nodes(bench, scenario_scaled(20, 5000));
    settle(bench);
    submit_some(bench, true);
    scenario_configure(bench->scheduler, "queue q f:cpu=1,memory=1Ei");
    settle(bench);
    int64_t alone = submit_some(bench, false);
    add_backlog(bench, scenario_scaled(3000, 1000000));
    settle(bench);
    assert_in_range(submit_some(bench, false), 1, alone);
}

static void ignore_status(void *visits, const char *kind, const char *namespace, const char *name,
                          json_t *status)
{
    assert_true(kind && namespace && name && status);
    ++*(size_t *)visits;
}

static void ask_everything(struct bench *bench, const struct scheduler_job *job)
{
    struct scheduler *scheduler = bench->scheduler;
    json_auto_t *findings = json_array();
    MEASURE(bench, json_decref(scheduler_explain_job(scheduler, job, 0)));
    MEASURE(bench, json_decref(scheduler_explain_shape(scheduler, &bench->shape,
                                                       (struct run_terms){0}, NULL, 0)));
    MEASURE(bench, scheduler_check_up(scheduler, findings));
    for (bool more = true; more;) {
        size_t visits = 0;
        MEASURE(bench, more = scheduler_collect_statuses(scheduler, 2, ignore_status, &visits));
        assert_in_range(visits, more ? 2 : 0, 2);
    }
}

static void no_change_holds_up_a_call(void **state)
{
    static const char *const changes[] = {"set Namespace other",
                                          "set WorkloadPriorityClass p1 'value':7",
                                          "offline a",
                                          "online a",
                                          "queue q f:cpu=2G,memory=1Ei 'stopPolicy':'Hold'",
                                          "queue q f:cpu=2G,memory=1Ei"};
    struct bench *bench = *state;
    struct scheduler_decision decision;
    int nodes = scenario_scaled(300, 5000);
    add_nodes(bench, nodes);
    struct scheduler_attempt *attempt = fill_nodes(bench, nodes);
    scheduler_pause_through(bench->scheduler, INT32_MAX);
    struct scheduler_job *last = add_backlog(bench, scenario_scaled(2000, 1000000));
    settle(bench);
    MEASURE(bench, scheduler_pause_through(bench->scheduler, 0));
    settle(bench);
    check_calls(bench, "the end of a pause", CALL_LIMIT);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        MEASURE(bench, scenario_configure(bench->scheduler, "%s", changes[i]));
        ask_everything(bench, last);
        settle(bench);
        check_calls(bench, changes[i], CALL_LIMIT);
    }

    MEASURE(bench, scheduler_attempt_remove(bench->scheduler, attempt));
    assert_true(decide(bench, &decision));
    settle(bench);
    check_calls(bench, "freed room", CALL_LIMIT);

    int drained = 0;
    scenario_configure(bench->scheduler, "cluster a 0 - 'drain':true");
    for (; decide(bench, &decision); drained++)
        assert_int_equal(decision.type, SCHEDULER_DRAIN);
    assert_int_equal(drained, nodes * ATTEMPTS_PER_NODE);
    check_calls(bench, "a drain", CALL_LIMIT);
    scheduler_pause_through(bench->scheduler, INT32_MAX);
    scenario_configure(bench->scheduler, "set Namespace third");
    settle(bench);
    check_calls(bench, "an edit during a drain", WORK_SLICE / 4);
    scheduler_pause_through(bench->scheduler, 0);

    scenario_configure(bench->scheduler, "offline a");
    scenario_configure(bench->scheduler, "cluster a 0 -");
    MEASURE(bench, scheduler_sweep_nodes(bench->scheduler, "a"));
    json_auto_t *answer = scheduler_explain_job(bench->scheduler, last, 0);
    assert_contains(tree_string(answer, "summary"), "has no nodes");
    settle(bench);
    check_calls(bench, "a sweep of nodes", CALL_LIMIT);
}

/* Each job has a LocalQueue of its own, so an edit has more routes to update than fit in a call. */
/* One line, in which only the last job is short enough to go ahead of the first. */
static void run_times_cost_little_in_a_long_line(void **state)
{
    struct bench *bench = *state;
    struct scheduler_decision decision;
    int count = scenario_scaled(5000, 1000000);
    json_auto_t *whole = scenario_shape("q", 0, 1, "cpu=20");
    json_auto_t *half = scenario_shape("q", 0, 1, "cpu=10");
    struct scheduler_shape *shapes[] = {scenario_create_shape(bench->scheduler, half),
                                        scenario_create_shape(bench->scheduler, whole)};
    add_nodes(bench, 1);
    for (int id = 1; id <= count; id++) {
        struct run_terms terms = {.declared = CLOCK_HOUR + (id == 1 || id == count ? 0 : id)};
        scheduler_job_add(bench->scheduler, shapes[id == 2],
                          &(struct scheduler_arrival){id, .run = terms});
    }
    assert_true(decide(bench, &decision) && decide(bench, &decision));
    assert_int_equal(decision.job_id, count);
    check_calls(bench, "a backfill from the end of a line", 20000);

    json_auto_t *queue = test_json("{'kind':'ClusterQueue','metadata':{'name':'q','annotations':{'"
                                   "ferry.dev/order':'ShortestFirst'}}}");
    scheduler_set_object(bench->scheduler, queue);
    int64_t before = scheduler_work(bench->scheduler);
    settle(bench);
    assert_true(scheduler_work(bench->scheduler) - before > (int64_t)count * 100);
    check_calls(bench, "a change of order", CALL_LIMIT);
}

static void priority_holds_while_an_edit_is_half_done(void **state)
{
    const int count = 1500;
    struct bench *bench = *state;
    struct scheduler_decision decision;
    for (int i = 1; i <= count; i++)
        scenario_configure(bench->scheduler, "set LocalQueue l%d 'spec':{'clusterQueue':'q'}", i);
    for (int i = 1; i <= count; i++) {
        free(bench->shape.queue);
        bench->shape.queue = text_format("l%d", i);
        vary(bench, i < count ? 2 : 1, NULL);
        submit(bench);
    }
    add_nodes(bench, 1);
    scenario_configure(bench->scheduler, "set WorkloadPriorityClass p1 'value':3");
    assert_false(scheduler_decide(bench->scheduler, 0, &decision));
    assert_true(decide(bench, &decision));
    assert_int_equal(decision.job_id, count);
    assert_true(decide(bench, &decision));
    assert_int_equal(decision.job_id, 1);
    check_calls(bench, "an edit with many routes", CALL_LIMIT);
}

static void allow_preemption(struct bench *bench)
{
    scenario_configure(bench->scheduler, "queue q f:cpu=1G,memory=1Ei "
                                         "'preemption':{'withinClusterQueue':'LowerPriority'}");
}

static void a_raised_class_never_preempts_its_own(void **state)
{
    struct bench *bench = *state;
    allow_preemption(bench);
    add_nodes(bench, 100);
    fill_nodes(bench, 100);
    vary(bench, 1, NULL);
    submit(bench);
    settle(bench);
    scenario_configure(bench->scheduler, "set WorkloadPriorityClass p1 'value':9");
    settle(bench);
    check_calls(bench, "a raised class", CALL_LIMIT);
}

static void preempting_costs_little_however_many_run(void **state)
{
    struct bench *bench = *state;
    struct scheduler_decision decision;
    int nodes = scenario_scaled(300, 5000);
    allow_preemption(bench);
    add_nodes(bench, nodes);
    fill_nodes(bench, nodes);
    settle(bench);
    bench->most_work = 0;
    for (int i = 0; i < 100; i++) {
        vary(bench, 2, NULL);
        submit(bench);
        assert_true(decide(bench, &decision));
        assert_int_equal(decision.type, SCHEDULER_PREEMPT);
        settle(bench);
    }
    check_calls(bench, "preempting one attempt", 10000 + 10 * nodes);

    /* The attempts on any one node are far apart in the order, so nearly all are looked at. */
    int victims = 0;
    json_auto_t *gang = scenario_shape("q", 2, 1, "cpu=10");
    json_array_append_new(tree_get(gang, "podSets"),
                          test_json("{'name':'second','count':1,'requests':{'cpu':10}}"));
    scheduler_job_add(bench->scheduler, scenario_create_shape(bench->scheduler, gang),
                      &(struct scheduler_arrival){.id = ++bench->last_id});
    while (decide(bench, &decision))
        victims++;
    assert_int_equal(victims, ATTEMPTS_PER_NODE);
    check_calls(bench, "clearing a whole node", (int64_t)150 * nodes * ATTEMPTS_PER_NODE);
}

static void affinity_terms_do_not_multiply_with_nodes(void **state)
{
    const int nodes = 5000;
    struct bench *bench = *state;
    struct scheduler_decision decision;
    json_t *terms = bench->shape.demand.pod_sets[0].node_selector_terms = json_array();
    add_nodes(bench, nodes);
    settle(bench);
    for (int i = 1; i < 1000; i++)
        json_array_append_new(
            terms, test_json(i % 2 ? "{'matchExpressions':[{'key':'host','operator':'In',"
                                     "'values':['m%d']}]}"
                                   : "{'matchExpressions':[{'key':'number','operator':'Lt',"
                                     "'values':['-%d']}]}",
                             i));
    json_array_append_new(terms, test_json("{'matchFields':[{'key':'metadata.name',"
                                           "'operator':'In','values':['n4999']}]}"));
    bench->longest = 0;
    struct scheduler_job *job;
    json_auto_t *answer;
    MEASURE(bench, job = submit(bench));
    MEASURE(bench, answer = scheduler_explain_job(bench->scheduler, job, 0));
    assert_json(tree_get(json_array_get(tree_get(answer, "placement", "podSets"), 0), "nodes"),
                "{'n4999':1}");
    assert_true(decide(bench, &decision));
    check_calls(bench, "1,000 terms on 5,000 nodes", 1000 * nodes / 8);
}

static void placing_costs_little_on_a_large_cluster_with_many_bad_nodes(void **state)
{
    const int nodes = scenario_scaled(6000, 100000);
    struct bench *bench = *state;
    struct scheduler_decision decision;
    add_nodes(bench, nodes);
    for (int i = 0; i < 1000; i++)
        scenario_configure(bench->scheduler, "%s a n%d", i % 2 ? "suspect" : "excluded", i);
    settle(bench);
    bench->most_work = 0;
    submit(bench);
    bool decided;
    MEASURE(bench, decided = scheduler_decide(bench->scheduler, 0, &decision));
    assert_true(decided);
    assert_string_equal(decision.placement.pod_sets[0].nodes[0].node, "n1000");
    assert_int_equal(json_array_size(decision.placement.steering.barred), 128);
    assert_string_equal(tree_as_string(json_array_get(decision.placement.steering.barred, 1)),
                        "n2");
    placement_release(&decision.placement);
    check_calls(bench, "a best fit among bad nodes", 20000 + nodes / 4);
}

/* Fills the nodes with attempts of class p1 that have two pods each, of which `grown` are growth.
 */
static void fill_with_elastic(struct bench *bench, int nodes, int grown)
{
    json_auto_t *source = test_json(
        "{'cluster':'a','clusterQueue':'q','namespace':'ml','queue':'q','priority':1,"
        "'workloadPriorityClass':'p1','podSets':[{'name':'main','count':2,'minCount':1,'grown':%d,"
        "'resizable':true,'nodes':{'n':2},'requests':{'cpu':'1'},'flavors':{'cpu':'f'}}]}",
        grown);
    SCOPED(placement_release) struct placement placement = placement_decode(source);
    bench->shape.demand.pod_sets[0].growth_limit = 3;
    struct scheduler_shape *shape = scheduler_shape_create(bench->scheduler, &bench->shape);
    bench->shape.demand.pod_sets[0].growth_limit = 0;
    for (int i = 0; i < nodes * ATTEMPTS_PER_NODE / 2; i++) {
        free(placement.pod_sets->nodes[0].node);
        placement.pod_sets->nodes[0].node = text_format("n%d", i % nodes);
        struct scheduler_attempt *attempt =
            scheduler_attempt_add(bench->scheduler, &placement, ++bench->last_id, 0);
        scheduler_attempt_allow_resize(
            bench->scheduler, attempt,
            &(struct scheduler_resizing){&placement, shape, 1, true, NULL});
    }
    scheduler_shape_release(bench->scheduler, shape);
}

/* Follows the wake times up to the first reservation. Gives the number of decisions, which are
 * resizes. */
static int resize_all(struct bench *bench)
{
    struct scheduler_decision decision;
    int count = 0;
    for (; scheduler_wake_time(bench->scheduler) < 20 * CLOCK_MINUTE; bench->now++)
        for (; decide(bench, &decision); count++)
            assert_int_equal(decision.type, SCHEDULER_RESIZE);
    return count;
}

static void turns_to_grow_are_sliced_and_paced(void **state)
{
    struct bench *bench = *state;
    int nodes = scenario_scaled(200, 5000);
    add_nodes(bench, nodes);
    fill_with_elastic(bench, nodes, 0);
    assert_int_equal(resize_all(bench), 0);
    scenario_configure(bench->scheduler, "node a extra cpu=3");
    int64_t began = bench->now;
    int64_t work_before = scheduler_work(bench->scheduler);
    assert_int_equal(resize_all(bench), 3);
    assert_true((scheduler_work(bench->scheduler) - work_before) / (bench->now - began) <
                WORK_SLICE / 8);
    check_calls(bench, "a round of turns to grow", CALL_LIMIT);
}

static void nothing_grows_beside_a_backlog_too_varied_to_ask(void **state)
{
    struct bench *bench = *state;
    add_nodes(bench, 4);
    fill_with_elastic(bench, 4, 0);
    add_backlog(bench, scenario_scaled(2000, 1000000));
    scenario_configure(bench->scheduler, "node a extra cpu=3");
    assert_int_equal(resize_all(bench), 0);
    check_calls(bench, "turns to grow beside a backlog", CALL_LIMIT);
}

static void shrink_some(struct bench *bench, int class, int grown, const char *what)
{
    struct scheduler_decision decision;
    int nodes = scenario_scaled(200, 5000);
    add_nodes(bench, nodes);
    fill_with_elastic(bench, nodes, grown);
    assert_int_equal(resize_all(bench), 0);
    bench->most_work = 0;
    bench->longest = 0;
    vary(bench, class, NULL);
    submit(bench);
    assert_true(decide(bench, &decision));
    assert_int_equal(decision.type, SCHEDULER_RESIZE);
    assert_int_equal(decision.job_id, bench->last_id);
    check_calls(bench, what, 10000 + 10 * nodes);
}

static void a_shrink_costs_little_however_many_are_elastic(void **state)
{
    allow_preemption(*state);
    shrink_some(*state, 2, 0, "shrinking one attempt");
}

static void taking_back_growth_costs_little_however_many_have_grown(void **state)
{
    shrink_some(*state, 1, 1, "taking back one pod");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(waiting_jobs_and_attempts_are_small),
        TEST(a_submit_costs_the_same_behind_a_backlog),
        TEST(no_change_holds_up_a_call),
        TEST(run_times_cost_little_in_a_long_line),
        TEST(priority_holds_while_an_edit_is_half_done),
        TEST(a_raised_class_never_preempts_its_own),
        TEST(preempting_costs_little_however_many_run),
        TEST(affinity_terms_do_not_multiply_with_nodes),
        TEST(placing_costs_little_on_a_large_cluster_with_many_bad_nodes),
        TEST(turns_to_grow_are_sliced_and_paced),
        TEST(nothing_grows_beside_a_backlog_too_varied_to_ask),
        TEST(a_shrink_costs_little_however_many_are_elastic),
        TEST(taking_back_growth_costs_little_however_many_have_grown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
