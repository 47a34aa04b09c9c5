/* Faulty nodes, scripted jobs, slow stops and resizes on a simulated cluster. */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "tests/unit/worker-agent/wire.h"
#include "worker-agent/simulated/simulated.h"

#define FOR_LONG "'ferry.dev/simulated-seconds':'1000'"
#define TWO_PODS "'podSets':[{'name':'main','count':2,'nodes':{'node-1':1,'node-2':1}}]"

struct bench {
    struct event_base *loop;
    char *folder;
    char *faults;
    struct backend *backend;
    json_t *report; /* the last that the backend told of, so that a missed notice shows */
    bool changed;
    int node_changes;
};

static void on_node(void *context, const char *name)
{
    (void)name;
    ((struct bench *)context)->node_changes++;
}

static void on_attempt(void *context, const char *id)
{
    (void)id;
    ((struct bench *)context)->changed = true;
}

static int set_up(void **state)
{
    struct bench *bench = memory_allocate(sizeof *bench);
    bench->loop = event_base_new();
    bench->folder = test_folder_create();
    bench->faults = text_format("%s/faults", bench->folder);
    *state = bench;
    struct error error;
    return log_configure("error", NULL, &error);
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    if (bench->backend)
        bench->backend->operations->destroy(bench->backend);
    event_base_free(bench->loop);
    json_decref(bench->report);
    free(bench->faults);
    test_folder_remove(bench->folder);
    free(bench);
    return 0;
}

static void write_faults(const struct bench *bench, const char *text)
{
    struct error error;
    assert_succeeds(file_write(bench->faults, text, strlen(text), 0600, &error), &error);
}

/* With NULL it has no file of faults. */
static struct bench *open_cluster(void **state, const char *faults)
{
    struct bench *bench = *state;
    if (faults)
        write_faults(bench, faults);
    struct error error;
    struct simulated_options options = {.nodes = 4, .faults = faults ? bench->faults : NULL};
    bench->backend = simulated_backend_create(bench->loop, &options, &error);
    assert_succeeds(bench->backend ? 0 : -1, &error);
    bench->backend->listener = (struct backend_listener){bench, NULL, on_node, on_attempt};
    return bench;
}

static void take_report(struct bench *bench)
{
    if (!bench->changed)
        return;
    bench->changed = false;
    json_decref(bench->report);
    bench->report = wire_attempt(bench->backend, "a", false);
}

static void turn(struct bench *bench, int64_t deadline, const char *waiting_for)
{
    if (clock_monotonic() > deadline)
        fail_msg("timed out on %s with %s", waiting_for, tree_dump(bench->report));
    struct timeval slice = clock_timeval(5);
    event_base_loopexit(bench->loop, &slice);
    event_base_dispatch(bench->loop);
    take_report(bench);
}

#define UNTIL(bench, condition)                                                                    \
    for (int64_t deadline = clock_monotonic() + CLOCK_MINUTE; !(condition);)                       \
    turn(bench, deadline, #condition)

static void give_order(struct bench *bench, const char *type, const char *members)
{
    json_auto_t *order = test_json("{'id':'a','name':'job'%s%s}", *members ? "," : "", members);
    wire_order(bench->backend, type, order);
    take_report(bench);
}

static void run(struct bench *bench, const char *annotations, const char *placement)
{
    bench->backend->operations->forget(bench->backend, "a");
    SCOPED_FREE char *members = text_format(
        "'mirror':{'apiVersion':'batch/v1','kind':'Job','metadata':{'annotations':{%s}},"
        "'spec':{'parallelism':2,'completions':9,'template':{}}},'placement':{%s}",
        annotations, placement);
    give_order(bench, "run", members);
}

static const json_t *pod(const struct bench *bench, const char *name)
{
    return tree_find(tree_get(bench->report, "pods"), "name", name);
}

static bool is_in(const struct bench *bench, const char *state)
{
    return text_equal(tree_string(bench->report, "state"), state);
}

static struct pod_failure first_failure(const struct bench *bench)
{
    SCOPED(attempt_report_release)
    struct attempt_report report = attempt_report_decode(bench->report);
    struct pod_failure first = {0};
    for (size_t index = 0; index < report.pods.count; index++)
        pod_failure_note(&first, &report.pods.items[index]);
    return first;
}

static void a_bad_node_fails_its_pod_first(void **state)
{
    struct bench *bench = open_cluster(state, "# remark\nnode-2 crash 20ms\n\nnode-3 device\n");
    run(bench, FOR_LONG, TWO_PODS);
    UNTIL(bench, is_in(bench, "Failed"));
    struct pod_failure failure = first_failure(bench);
    assert_string_equal(failure.node, "node-2");
    assert_int_equal(failure.kind, POD_FAILURE_FAULT);
    assert_false(failure.infrastructure);
    assert_true(tree_is_true(bench->report, "quiet"));
    assert_non_null(tree_find(tree_get(bench->report, "status", "conditions"), "type", "Failed"));

    run(bench, FOR_LONG, "'podSets':[{'name':'main','count':2,'nodes':{'node-0':1,'node-3':1}}]");
    assert_true(is_in(bench, "Failed"));
    failure = first_failure(bench);
    assert_string_equal(failure.node, "node-3");
    assert_true(failure.infrastructure);

    run(bench, "'ferry.dev/simulated-seconds':'0.01'", TWO_PODS);
    UNTIL(bench, !is_in(bench, "Running"));
    assert_true(is_in(bench, "Succeeded"));
}

static void a_job_may_fail_wherever_it_runs(void **state)
{
    struct bench *bench = open_cluster(state, NULL);
    run(bench, "'ferry.dev/simulated-exit-code':'3','ferry.dev/simulated-seconds':'0.01'",
        TWO_PODS);
    UNTIL(bench, is_in(bench, "Failed"));
    assert_string_equal(first_failure(bench).pod, "job-main-0");
    assert_int_equal(first_failure(bench).exit_code, 3);
    assert_non_null(tree_find(tree_get(bench->report, "status", "conditions"), "type", "Failed"));
}

static void a_lost_node_holds_up_a_stop_until_it_is_abandoned(void **state)
{
    struct bench *bench = open_cluster(state, "");
    run(bench, FOR_LONG, TWO_PODS);
    write_faults(bench, "node-2 lost");
    UNTIL(bench, tree_get(pod(bench, "job-main-1"), "nodeProblem"));
    json_auto_t *node = wire_node(bench->backend, "node-2");
    assert_false(tree_is_true(node, "ready"));
    assert_int_equal(bench->node_changes, 1);

    give_order(bench, "remove", "'maxGraceSeconds':0");
    assert_string_equal(tree_string(pod(bench, "job-main-0"), "phase"), "Failed");
    assert_string_equal(tree_string(pod(bench, "job-main-1"), "phase"), "Running");
    assert_true(tree_is_true(bench->report, "noMorePods"));
    assert_false(tree_is_true(bench->report, "quiet"));
    give_order(bench, "abandon", "'pods':{'job-main-1':'another'}");
    assert_false(tree_is_true(bench->report, "quiet"));
    give_order(bench, "abandon", "'pods':{'job-main-1':'node-2'}");
    assert_string_equal(tree_string(bench->report, "mirror"), "absent");
}

static void a_job_waits_for_its_lost_node_to_return_or_go(void **state)
{
    struct bench *bench = open_cluster(state, "node-2 lost");
    run(bench, "", TWO_PODS);
    assert_true(is_in(bench, "Running"));
    write_faults(bench, "");
    UNTIL(bench, is_in(bench, "Succeeded"));

    run(bench, FOR_LONG, TWO_PODS);
    write_faults(bench, "node-2 deleted");
    UNTIL(bench, is_in(bench, "Failed"));
    assert_true(first_failure(bench).infrastructure);
    assert_null(wire_node(bench->backend, "node-2"));
}

static void pods_end_one_by_one_within_the_grace_limit(void **state)
{
    struct bench *bench = open_cluster(state, NULL);
    run(bench, FOR_LONG ",'ferry.dev/simulated-stop-seconds':'0.01,900'", TWO_PODS);
    assert_false(tree_is_true(bench->report, "noMorePods"));
    give_order(bench, "stop", "");
    UNTIL(bench, text_equal(tree_string(pod(bench, "job-main-0"), "phase"), "Failed"));
    assert_true(tree_is_true(pod(bench, "job-main-1"), "terminating"));
    assert_true(tree_is_true(bench->report, "noMorePods"));
    give_order(bench, "stop", "'maxGraceSeconds':1");
    give_order(bench, "stop", "");
    UNTIL(bench, tree_is_true(bench->report, "quiet"));
    assert_true(is_in(bench, "Running"));
}

static void only_the_first_attempts_stall(void **state)
{
    struct bench *bench = open_cluster(state, NULL);
    run(bench, "'ferry.dev/simulated-stalls':'1','ferry.dev/attempt-number':'1'",
        TWO_PODS ",'stallTimeout':20");
    UNTIL(bench, tree_is_true(bench->report, "stalled"));
    assert_true(is_in(bench, "Running"));
    run(bench, "'ferry.dev/simulated-stalls':'1','ferry.dev/attempt-number':'2'",
        TWO_PODS ",'stallTimeout':20");
    assert_true(is_in(bench, "Succeeded"));
}

static void stages_run_in_turn(void **state)
{
    struct bench *bench = open_cluster(state, NULL);
    const char *stages = "'podSets':[{'name':'first','count':1},{'name':'all','count':1,"
                         "'stages':[0,1]},{'name':'last','count':1,'stages':[1,1]}]";
    run(bench, FOR_LONG, stages);
    assert_non_null(pod(bench, "job-first-0"));
    assert_null(pod(bench, "job-last-0"));

    SCOPED_FREE char *resumed = text_format("%s},'created':true,'startedAt':%lld,'unused':{",
                                            stages, (long long)(clock_now() - 600 * CLOCK_SECOND));
    run(bench, FOR_LONG, resumed);
    assert_string_equal(tree_string(pod(bench, "job-first-0"), "phase"), "Succeeded");
    assert_string_equal(tree_string(pod(bench, "job-all-0"), "phase"), "Running");
    assert_string_equal(tree_string(pod(bench, "job-last-0"), "phase"), "Running");
}

static void resizes_follow_the_forecast_and_the_generation(void **state)
{
    struct bench *bench = open_cluster(state, NULL);
    run(bench, FOR_LONG ",'ferry.dev/simulated-stop-seconds':'0,0,900'",
        "'podSets':[{'name':'main','count':2,'resizable':true,'nodes':{'node-3':2}}]");
    const char *growth =
        "'placement':{'generation':1,'podSets':[{'name':'main','count':3,'resizable':true,"
        "'nodes':{'node-1':1,'node-3':2}}]}";
    give_order(bench, "resize", growth);
    assert_string_equal(tree_string(pod(bench, "job-main-2"), "node"), "node-1");

    give_order(
        bench, "resize",
        "'placement':{'generation':2,'podSets':[{'name':'main','count':1,'resizable':true}]}");
    give_order(bench, "resize", growth);
    assert_int_equal(tree_integer(bench->report, 0, "status", "active"), 1);
    assert_int_equal(tree_integer(bench->report, 0, "generation"), 2);
    assert_null(pod(bench, "job-main-1"));
    assert_true(tree_is_true(pod(bench, "job-main-2"), "terminating"));
    give_order(bench, "resize", "'placement':{'generation':2},'maxGraceSeconds':0");
    assert_int_equal(json_array_size(tree_get(bench->report, "pods")), 1);

    give_order(bench, "stop", "");
    give_order(bench, "resize",
               "'placement':{'generation':3,'podSets':[{'name':'main','count':2}]}");
    assert_int_equal(tree_integer(bench->report, 0, "generation"), 2);
    assert_true(tree_is_true(bench->report, "quiet"));
}

static void names_what_is_wrong_with_its_input(void **state)
{
    struct bench *bench = *state;
    const char *const files[][2] = {{"\nnode-1 broken", "line 2: expected NODE FAULT [DELAY]"},
                                    {"node-4 lost", "no node \"node-4\""},
                                    {"node-01 lost", "no node \"node-01\""},
                                    {"node-1 lost\nnode-1 crash", "has a fault already"},
                                    {"node-1 lost 1s", "only crash and device take a delay"},
                                    {"node-1 crash soon", "\"soon\" is not a duration"}};
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        write_faults(bench, files[index][0]);
        struct error error;
        struct simulated_options options = {.nodes = 4, .faults = bench->faults};
        assert_null(simulated_backend_create(bench->loop, &options, &error));
        assert_contains(error.message, files[index][1]);
    }
    open_cluster(state, NULL);
    const char *const annotations[][2] = {
        {"'ferry.dev/simulated-exit-code':'256'", "simulated-exit-code]: \"256\" is not"},
        {"'ferry.dev/simulated-stalls':'yes'", "simulated-stalls]: \"yes\" is not"},
        {"'ferry.dev/simulated-stop-seconds':'1,x'", "simulated-stop-seconds]: \"x\" is not"}};
    for (size_t index = 0; index < COUNT_OF(annotations); index++) {
        run(bench, annotations[index][0], TWO_PODS);
        assert_true(tree_is_true(bench->report, "permanent"));
        assert_contains(tree_string(bench->report, "message"), annotations[index][1]);
    }
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(a_bad_node_fails_its_pod_first),
                                       TEST(a_job_may_fail_wherever_it_runs),
                                       TEST(a_lost_node_holds_up_a_stop_until_it_is_abandoned),
                                       TEST(a_job_waits_for_its_lost_node_to_return_or_go),
                                       TEST(pods_end_one_by_one_within_the_grace_limit),
                                       TEST(only_the_first_attempts_stall),
                                       TEST(stages_run_in_turn),
                                       TEST(resizes_follow_the_forecast_and_the_generation),
                                       TEST(names_what_is_wrong_with_its_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
