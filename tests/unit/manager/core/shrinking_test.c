/* An elastic Job fills three nodes, and has been told to give up one pod for an urgent job. */
#include "tests/unit/support.h"

#include <event2/event.h>

#include "common/base/text.h"
#include "tests/unit/manager/core/rig.h"

#define POD(number, rest)                                                                          \
    "{'name': 'p" #number "', 'podSet': 'main', 'node': 'n" #number "', 'phase': 'Running', "      \
    "'requests': {'cpu': '1'}" rest "}"
#define TWO_RUN POD(0, "") "," POD(1, "")
#define ENDING ", 'terminating': true"
#define STRANDED ", 'nodeProblem': 'NodeNotReady'"

static char attempt_id[ATTEMPT_ID_SIZE];

static void run_rounds(struct rig *rig)
{
    for (int turn = 0; turn < 8; turn++) {
        event_base_loop(rig->loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        rig_commit(rig);
    }
}

static void connect_agent(struct rig *rig)
{
    json_t *report = test_json("{'synced': true, 'nodes': [], 'cluster': {'kinds': "
                               "['batch/v1/Job'], 'namespaces': ['*'], 'resizes': true}}");
    for (int node = 0; node < 3; node++)
        json_array_append_new(
            tree_get(report, "nodes"),
            test_json("{'name': 'n%d', 'ready': true, 'allocatable': {'cpu': '1', 'pods': '9'}, "
                      "'free': {'cpu': '1', 'pods': '9'}}",
                      node));
    json_decref(rig_report(rig, report));
}

static void report(struct rig *rig, int generation, const char *pods)
{
    json_decref(rig_report(rig, test_json("{'attempts': [{'id': '%s', 'mirror': 'present', "
                                          "'state': 'Running', 'generation': %d, 'pods': [%s]}]}",
                                          attempt_id, generation, pods)));
    run_rounds(rig);
}

static void let_pass(int64_t duration)
{
    clock_resume(clock_origin() + duration, clock_calendar());
}

static void submit(struct rig *rig, const char *metadata, const char *spec)
{
    rig_write(rig, WRITE_CREATE,
              test_json("{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {%s}, 'spec': {%s, "
                        "'template': {'spec': {'restartPolicy': 'Never', 'containers': [{'name': "
                        "'main', 'image': 'image', 'resources': {'requests': {'cpu': '1'}}}]}}}}",
                        metadata, spec));
}

static const struct attempt_row *elastic(struct rig *rig)
{
    return &attempt_index_find_owed(jobs_attempts(rig->core->jobs), attempt_id)->row;
}

static void assert_runs_with(struct rig *rig, int64_t count)
{
    assert_false(lifecycle_is_ending(&elastic(rig)->life));
    assert_int_equal(elastic(rig)->placement.pod_sets->count, count);
}

static int set_up(void **state)
{
    rig_set_up(state);
    struct rig *rig = *state;
    json_t *queue = rig_get(rig, "ClusterQueue", "q");
    tree_set_string(queue, "LowerPriority", "spec", "preemption", "withinClusterQueue");
    rig_write(rig, WRITE_UPDATE, queue);
    rig_write(rig, WRITE_CREATE,
              test_json("{'apiVersion': 'kueue.x-k8s.io/v1beta2', 'kind': 'WorkloadPriorityClass', "
                        "'metadata': {'name': 'urgent'}, 'value': 9}"));
    submit(rig,
           "'name': 'elastic', 'annotations': {'ferry.dev/resize-interval': '0s', "
           "'kueue.x-k8s.io/job-min-parallelism': '1'}",
           "'parallelism': 3, 'completions': 99");
    connect_agent(rig);
    rig_run_until(rig, rig_has_charged, 1);
    text_store(attempt_id, sizeof attempt_id,
               attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", "")->row.id);
    report(rig, 0, TWO_RUN "," POD(2, ""));
    submit(rig, "'name': 'urgent', 'labels': {'kueue.x-k8s.io/priority-class': 'urgent'}",
           "'parallelism': 1");
    run_rounds(rig);
    assert_runs_with(rig, 2);
    return 0;
}

static void check_one_more_shrink_does(struct rig *rig, const char *ending, const char *ended)
{
    assert_runs_with(rig, 1);
    report(rig, 2, ending);
    assert_runs_with(rig, 1);
    assert_true(rig_has_charged(rig, 1));
    report(rig, 2, ended);
    assert_runs_with(rig, 1);
    assert_true(rig_has_charged(rig, 2));
}

static void it_shrinks_further_if_that_pod_is_stranded(void **state)
{
    report(*state, 1, TWO_RUN "," POD(2, ENDING));
    assert_runs_with(*state, 2);
    report(*state, 1, TWO_RUN "," POD(2, ENDING STRANDED));
    check_one_more_shrink_does(*state, POD(0, "") "," POD(1, ENDING) "," POD(2, ENDING STRANDED),
                               POD(0, "") "," POD(2, ENDING STRANDED));
}

static void or_if_it_is_overdue(void **state)
{
    report(*state, 1, TWO_RUN "," POD(2, ENDING));
    let_pass(16 * CLOCK_MINUTE);
    report(*state, 1, TWO_RUN "," POD(2, ENDING));
    check_one_more_shrink_does(*state, POD(0, "") "," POD(1, ENDING) "," POD(2, ENDING),
                               POD(0, "") "," POD(2, ENDING));
}

static void it_is_evicted_if_the_shrink_is_never_confirmed(void **state)
{
    report(*state, 0, TWO_RUN "," POD(2, ""));
    assert_runs_with(*state, 2);
    let_pass(2 * CLOCK_MINUTE);
    report(*state, 0, TWO_RUN "," POD(2, ""));
    assert_true(lifecycle_is_ending(&elastic(*state)->life));
    assert_int_equal(elastic(*state)->placement.generation, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_shrinks_further_if_that_pod_is_stranded),
        TEST(or_if_it_is_overdue),
        TEST(it_is_evicted_if_the_shrink_is_never_confirmed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
