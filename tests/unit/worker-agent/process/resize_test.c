/* Jobs that change size on a process worker. */
#include <stdlib.h>

#include "common/base/text.h"
#include "tests/unit/worker-agent/process/rig.h"

/* Notes each start and each SIGTERM, and ends with 0 once $SCRATCH/go exists. */
#define NOTING(id, on_term)                                                                        \
    "trap 'echo >>$SCRATCH/told-'" id "'; " on_term "' TERM; echo $$$$ >>$SCRATCH/up-" id "; "     \
    "until [ -e $SCRATCH/go ]; do sleep 0.02; done"

static void resize(struct rig *rig, int generation, const char *set, int count, const char *more)
{
    rig_order(rig, "resize", "a",
              test_json("{'placement': {'generation': %d, 'podSets': [{'name': '%s', 'count': %d,"
                        " 'minCount': 1, 'resizable': true}]}%s}",
                        generation, set, count, more));
}

static size_t count_pods(const struct rig *rig)
{
    return json_array_size(tree_get(rig_report(rig, "a"), "pods"));
}

static int64_t generation(const struct rig *rig)
{
    return tree_integer(rig_report(rig, "a"), 0, "generation");
}

static size_t count_lines(struct rig *rig, const char *name)
{
    SCOPED_FREE char *text = rig_read(rig, name);
    size_t lines = 0;
    for (const char *next = text; *next; next++)
        lines += *next == '\n';
    return lines;
}

static void run_indexed(struct rig *rig, const char *script)
{
    json_t *job = rig_job(rig_container("main", script));
    json_object_update_new(
        tree_get(job, "spec"),
        test_json("{'completionMode': 'Indexed', 'completions': 3, 'parallelism': 3}"));
    tree_set(rig_spec(job), json_integer(90), "terminationGracePeriodSeconds");
    rig_open(rig);
    rig_run(rig, "a", job);
    for (const char *const *name = TREE_PATH("up-0", "up-1", "up-2"); *name; name++)
        free(rig_read(rig, *name));
    RIG_UNTIL(rig, tree_integer(rig_report(rig, "a"), 0, "status", "ready") == 3);
}

static void an_index_that_a_shrink_ends_is_neither_failed_nor_done(void **state)
{
    struct rig *rig = *state;
    run_indexed(rig, NOTING("$JOB_COMPLETION_INDEX", "exit 0"));
    resize(rig, 1, "main", 1, "");
    RIG_UNTIL(rig, generation(rig) == 1 && count_pods(rig) == 1);
    assert_true(text_starts_with(tree_string(rig_pod(rig, "a"), "name"), "job-0-"));

    rig_close(rig);
    rig_open(rig);
    resize(rig, 1, "main", 3, "");
    RIG_UNTIL(rig, generation(rig) == 1);
    assert_int_equal(count_pods(rig), 1);
    assert_contains(tree_string(rig_report(rig, "a"), "origin", "placement"), "\"generation\":1");

    rig_write(rig, "go", "");
    const json_t *report = rig_until_quiet(rig, "a");
    assert_string_equal(tree_string(report, "state"), "Succeeded");
    assert_int_equal(tree_integer(report, 0, "status", "failed"), 0);
    assert_int_equal(count_lines(rig, "up-0"), 1);
    assert_int_equal(count_lines(rig, "up-2"), 2);
}

static void an_index_does_not_start_again_while_its_last_pod_is_ending(void **state)
{
    struct rig *rig = *state;
    run_indexed(rig, NOTING("$JOB_COMPLETION_INDEX", ":"));
    pid_t ending = rig_read_pid(rig, "up-2");
    resize(rig, 1, "main", 2, "");
    free(rig_read(rig, "told-2"));

    rig_close(rig);
    rig_open(rig);
    resize(rig, 2, "main", 3, "");
    RIG_UNTIL(rig, generation(rig) == 2);
    const json_t *report = rig_report(rig, "a");
    assert_int_equal(count_pods(rig), 3);
    assert_int_equal(tree_integer(report, 0, "status", "active"), 2);
    assert_true(tree_is_true(json_array_get(tree_get(report, "pods"), 2), "terminating"));
    assert_false(tree_is_true(report, "noMorePods"));

    resize(rig, 2, "main", 3, ", 'maxGraceSeconds': 0");
    RIG_UNTIL(rig, count_lines(rig, "up-2") == 2);
    assert_false(rig_is_alive(ending));
    rig_write(rig, "go", "");
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Succeeded");
}

static void a_stopped_attempt_is_not_resized(void **state)
{
    struct rig *rig = *state;
    run_indexed(rig, NOTING("$JOB_COMPLETION_INDEX", "exit 0"));
    resize(rig, 1, "other", 1, "");
    rig_stop(rig, "a");
    resize(rig, 2, "main", 1, "");
    rig_until_quiet(rig, "a");
    assert_int_equal(generation(rig), 0);
    assert_int_equal(count_pods(rig), 3);
}

static void workers_come_and_go_from_the_end(void **state)
{
    struct rig *rig = *state;
    json_t *job = test_json(
        "{'apiVersion': 'kubeflow.org/v1', 'kind': 'PyTorchJob', 'metadata': {'name': 'job'},"
        " 'spec': {'elasticPolicy': {'minReplicas': 1, 'maxReplicas': 3},"
        " 'pytorchReplicaSpecs': {'Worker': {'replicas': 1}}}}");
    tree_set(job,
             json_pack("[o]", rig_container("pytorch",
                                            "echo $PET_NNODES $PET_RDZV_CONF "
                                            ">$SCRATCH/$HOSTNAME; " NOTING("$HOSTNAME", "exit 1"))),
             "spec", "pytorchReplicaSpecs", "Worker", "template", "spec", "containers");
    rig_open(rig);
    rig_run(rig, "a", job);
    resize(rig, 1, "worker", 3, "");
    free(rig_read(rig, "up-job-worker-1"));
    free(rig_read(rig, "up-job-worker-2"));
    SCOPED_FREE char *first = rig_read(rig, "job-worker-0");
    SCOPED_FREE char *last = rig_read(rig, "job-worker-2");
    assert_string_equal(first, "1:3 is_host=1\n");
    assert_string_equal(last, "1:3 is_host=0\n");

    resize(rig, 2, "worker", 1, "");
    RIG_UNTIL(rig, generation(rig) == 2 && count_pods(rig) == 1);
    assert_string_equal(tree_string(rig_pod(rig, "a"), "name"), "job-worker-0");
    const json_t *status = tree_get(rig_report(rig, "a"), "status");
    assert_null(tree_get(status, "replicaStatuses", "Worker", "failed"));
    assert_null(tree_find(tree_get(status, "conditions"), "type", "Restarting"));

    resize(rig, 3, "worker", 2, "");
    RIG_UNTIL(rig, count_lines(rig, "up-job-worker-1") == 2);
    rig_write(rig, "go", "");
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Succeeded");
    assert_int_equal(count_lines(rig, "up-job-worker-0"), 1);
    assert_int_equal(count_lines(rig, "up-job-worker-2"), 1);
}

int main(int count, char **arguments)
{
    if (rig_is_supervisor(count, arguments))
        return process_supervise(arguments[2]);
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_index_that_a_shrink_ends_is_neither_failed_nor_done),
        RIG_TEST(an_index_does_not_start_again_while_its_last_pod_is_ending),
        RIG_TEST(a_stopped_attempt_is_not_resized),
        RIG_TEST(workers_come_and_go_from_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
