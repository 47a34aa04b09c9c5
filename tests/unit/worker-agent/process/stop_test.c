/* What a stop ends on a process worker, and what it leaves. */
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "tests/unit/worker-agent/process/rig.h"

#define OBEDIENT "trap 'echo saved; exit 0' TERM; pwd >$SCRATCH/work; sleep 600 & wait"

static bool has_phase(const json_t *pod, const char *phase)
{
    return text_equal(tree_string(pod, "phase"), phase);
}

static const json_t *pod_of_index(const struct rig *rig, const char *prefix)
{
    TREE_EACH_ITEM (pod, tree_get(rig_report(rig, "a"), "pods"))
        if (text_starts_with(tree_string(pod, "name"), prefix))
            return pod;
    return NULL;
}

static void a_stopped_attempt_is_kept_until_it_is_removed(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    rig_run(rig, "a", rig_job(rig_container("main", "echo step; touch checkpoint; " OBEDIENT)));
    SCOPED_FREE char *work = rig_read(rig, "work");
    SCOPED_FREE char *checkpoint = text_format("%.*s/checkpoint", (int)strlen(work) - 1, work);
    rig_stop(rig, "a");
    for (int starts = 0; starts < 2; starts++) {
        const json_t *report = rig_until_quiet(rig, "a");
        assert_string_equal(tree_string(report, "mirror"), "present");
        assert_string_not_equal(tree_string(report, "state"), "Succeeded");
        assert_string_not_equal(tree_string(report, "state"), "Failed");
        assert_int_equal(json_array_size(tree_get(report, "pods")), 1);
        assert_true(tree_is_true(rig_pod(rig, "a"), "terminating"));
        assert_int_equal(tree_integer(rig_pod(rig, "a"), -1, "exitCode"), 0);
        rig_assert_log(rig, "a", "", "step\nsaved\n");
        assert_true(file_exists(checkpoint));
        rig_close(rig);
        rig_open(rig);
    }
    rig_remove(rig, "a");
    RIG_UNTIL(rig, text_equal(tree_string(rig_report(rig, "a"), "mirror"), "absent"));
    assert_false(file_exists(checkpoint));
}

static void a_finished_index_is_told_from_one_that_obeyed_the_stop(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    json_t *job =
        rig_job(rig_container("main", "[ $JOB_COMPLETION_INDEX = 0 ] && exit; " OBEDIENT));
    json_object_update_new(
        tree_get(job, "spec"),
        test_json("{'completionMode': 'Indexed', 'completions': 2, 'parallelism': 2}"));
    rig_run(rig, "a", job);
    free(rig_read(rig, "work"));
    RIG_UNTIL(rig, has_phase(pod_of_index(rig, "job-0-"), "Succeeded"));
    rig_stop(rig, "a");
    const json_t *report = rig_until_quiet(rig, "a");
    assert_string_equal(tree_string(report, "status", "completedIndexes"), "0");
    assert_false(tree_is_true(pod_of_index(rig, "job-0-"), "terminating"));
    assert_true(tree_is_true(pod_of_index(rig, "job-1-"), "terminating"));
}

/* The master succeeds once the worker has begun, and the worker runs until it is told to end. */
static void run_late_rank(struct rig *rig, const char *policy)
{
    json_t *job = test_json("{'apiVersion': 'kubeflow.org/v1', 'kind': 'PyTorchJob', 'metadata':"
                            " {'name': 'job'}, 'spec': {'runPolicy': {'cleanPodPolicy': '%s'}}}",
                            policy);
    const char *scripts[][2] = {
        {"Master", "until [ -e $SCRATCH/work ]; do sleep 0.02; done"},
        {"Worker", "touch $SCRATCH/work; until [ -e $SCRATCH/go ]; do sleep 0.02; done"}};
    for (size_t index = 0; index < COUNT_OF(scripts); index++)
        tree_set(job, json_pack("[o]", rig_container("pytorch", scripts[index][1])), "spec",
                 "pytorchReplicaSpecs", scripts[index][0], "template", "spec", "containers");
    rig_open(rig);
    rig_run(rig, "a", job);
    RIG_UNTIL(rig, text_equal(tree_string(rig_report(rig, "a"), "state"), "Succeeded"));
}

static void a_late_rank_may_finish(void **state)
{
    struct rig *rig = *state;
    run_late_rank(rig, "None");
    rig_write(rig, "go", "");
    rig_until_quiet(rig, "a");
    assert_true(has_phase(pod_of_index(rig, "job-worker-"), "Succeeded"));
}

static void a_clean_pod_policy_ends_a_late_rank_with_no_order(void **state)
{
    struct rig *rig = *state;
    run_late_rank(rig, "Running");
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Succeeded");
    assert_true(tree_is_true(pod_of_index(rig, "job-worker-"), "terminating"));
}

static void a_repeated_stop_may_shorten_the_grace_period(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    json_t *job = rig_job(rig_container(
        "main",
        "trap 'echo >$SCRATCH/told' TERM; echo >$SCRATCH/up; while :; do sleep 0.02; done"));
    tree_set(rig_spec(job), json_integer(90), "terminationGracePeriodSeconds");
    rig_run(rig, "a", job);
    free(rig_read(rig, "up"));
    assert_false(tree_is_true(rig_report(rig, "a"), "noMorePods"));
    rig_order(rig, "stop", "a", test_json("{'maxGraceSeconds': 80}"));
    free(rig_read(rig, "told"));
    RIG_UNTIL(rig, tree_is_true(rig_pod(rig, "a"), "terminating"));
    assert_true(has_phase(rig_pod(rig, "a"), "Running"));
    assert_true(tree_is_true(rig_report(rig, "a"), "noMorePods"));

    rig_close(rig);
    rig_open(rig);
    rig_order(rig, "stop", "a", test_json("{'maxGraceSeconds': 1}"));
    rig_stop(rig, "a");
    rig_until_quiet(rig, "a");
    assert_int_equal(tree_integer(rig_pod(rig, "a"), -1, "exitCode"), 137);
}

int main(int count, char **arguments)
{
    if (rig_is_supervisor(count, arguments))
        return process_supervise(arguments[2]);
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_stopped_attempt_is_kept_until_it_is_removed),
        RIG_TEST(a_finished_index_is_told_from_one_that_obeyed_the_stop),
        RIG_TEST(a_late_rank_may_finish),
        RIG_TEST(a_clean_pod_policy_ends_a_late_rank_with_no_order),
        RIG_TEST(a_repeated_stop_may_shorten_the_grace_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
