/* How the process backend runs the containers of a pod. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "tests/unit/worker-agent/process/rig.h"

#define UNTIL_GO "until [ -e $SCRATCH/go ]; do sleep 0.02; done; "

static const json_t *run_to_end(struct rig *rig, json_t *job)
{
    rig_open(rig);
    rig_run(rig, "a", job);
    return rig_until_quiet(rig, "a");
}

static void assert_file(struct rig *rig, const char *name, const char *expected)
{
    SCOPED_FREE char *text = rig_read(rig, name);
    assert_string_equal(text, expected);
}

static void a_job_succeeds_and_keeps_its_log(void **state)
{
    struct rig *rig = *state;
    json_t *container =
        rig_container("main", "echo one; echo two >&2; echo three >/dev/stdout; printf 4");
    tree_set(container, test_json("{'limits': {'cpu': '500m'}}"), "resources");
    const json_t *report = run_to_end(rig, rig_job(container));
    assert_string_equal(tree_string(report, "state"), "Succeeded");
    assert_string_equal(tree_string(report, "mirror"), "present");
    assert_int_equal(tree_integer(report, 0, "status", "succeeded"), 1);
    const json_t *pod = rig_pod(rig, "a");
    assert_int_equal(tree_integer(pod, -1, "exitCode"), 0);
    assert_string_equal(tree_string(pod, "podSet"), "main");
    assert_json(tree_get(pod, "requests"), "{'cpu': '500m'}");
    assert_true(tree_equal(tree_get(pod, "node"), rig->node_name));
    rig_assert_log(rig, "a", "", "one\ntwo\nthree\n4");
    rig_assert_log(rig, "a", "'tailLines': 2, 'follow': true", "three\n4");
}

static void failures_have_their_exit_codes(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    const struct {
        const char *id, *change, *message;
        int code;
    } cases[] = {
        {"exit", "'command': ['sh', '-c', 'exit 7']", "exited with code 7", 7},
        {"signal", "'command': ['sh', '-c', 'kill -9 $$$$']", "signal 9", 137},
        {"missing", "'command': ['no-such-program']", "\"no-such-program\": not found", 127},
        {"denied", "'command': ['/dev/null']", "Permission denied", 126},
        {"folder", "'workingDir': '/no/such/folder'", "working directory \"/no/such/folder\"", 128},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_t *container = rig_container("main", "true");
        json_object_update_new(container, test_json("{%s}", cases[index].change));
        rig_run(rig, cases[index].id, rig_job(container));
        assert_string_equal(tree_string(rig_until_quiet(rig, cases[index].id), "state"), "Failed");
        const json_t *pod = rig_pod(rig, cases[index].id);
        assert_int_equal(tree_integer(pod, -1, "exitCode"), cases[index].code);
        assert_contains(tree_string(pod, "message"), cases[index].message);
    }
    rig_assert_log(rig, "missing", "",
                   "ferry: cannot run \"no-such-program\": not found on this machine (a process "
                   "worker does not use the image)\n");
}

static void what_cannot_be_given_is_refused(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    const char *cases[][3] = {
        {"command", "'command': []", "container main: no command is given"},
        {"secret", "'env': [{'name': 'A', 'valueFrom': {'secretKeyRef': {'name': 's'}}}]",
         "env A: a process worker has no Secret s"},
        {"map", "'envFrom': [{'configMapRef': {'name': 'c'}}]", "envFrom: "},
        {"volume", "'volumeMounts': [{'name': 'v', 'mountPath': '/data'}]",
         "volume \"v\" at /data"},
        {"gpu", "'resources': {'limits': {'nvidia.com/gpu': 1}}", "this worker has 0"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_t *container = rig_container("main", "true");
        json_object_update_new(container, test_json("{%s}", cases[index][1]));
        rig_run(rig, cases[index][0], rig_job(container));
        const json_t *report = rig_until_quiet(rig, cases[index][0]);
        assert_string_equal(tree_string(report, "mirror"), "refused");
        bool may_yet_come = strstr(cases[index][1], "Ref") || strstr(cases[index][1], "gpu");
        assert_int_equal(tree_is_true(report, "permanent"), !may_yet_come);
        assert_contains(tree_string(report, "message"), cases[index][2]);
    }
    rig_run(rig, "../escape", rig_job(rig_container("main", "true")));
    assert_string_equal(tree_string(rig_until_quiet(rig, "../escape"), "mirror"), "refused");
}

static void variables_are_expanded_and_fields_read(void **state)
{
    struct rig *rig = *state;
    json_t *container = test_json(
        "{'name': 'main', 'workingDir': '/usr', 'command': ['sh', '-c', 'pwd; echo $B; echo $*'],"
        " 'args': ['sh', '$(B)', '$(SPACE)', '$(SET)', '$(CPU)'],"
        " 'resources': {'limits': {'cpu': '1500m'}},"
        " 'env': [{'name': 'A', 'value': 'x'}, {'name': 'B', 'value': '$(A)-$$(A)-$(SET)'},"
        "  {'name': 'SPACE', 'valueFrom': {'fieldRef': {'fieldPath': 'metadata.namespace'}}},"
        "  {'name': 'CPU', 'valueFrom': {'resourceFieldRef': {'resource': 'requests.cpu'}}},"
        "  {'name': 'OFF', 'valueFrom': {'secretKeyRef': {'name': 's', 'optional': true}}}]}");
    json_array_append_new(tree_get(container, "env"),
                          json_pack("{ss s{s{ss}}}", "name", "SET", "valueFrom", "fieldRef",
                                    "fieldPath", "metadata.labels['ferry.dev/pod-set']"));
    run_to_end(rig, rig_job(container));
    rig_assert_log(rig, "a", "", "/usr\nx-$(A)-$(SET)\nx-$(A)-$(SET) ml main 2\n");
}

static void a_job_inherits_no_secret_and_no_descriptor(void **state)
{
    struct rig *rig = *state;
    setenv("KUBECONFIG", "/secret", 1);
    setenv("AGENT_SECRET", "secret", 1);
    setenv("LC_PAPER", "C", 1);
    SCOPED(file_close) int leaky = open("/dev/null", O_RDONLY);
    assert_true(leaky > 2);
    run_to_end(rig, rig_job(rig_container(
                        "main", "env | grep -c secret; grep -c secret /proc/$PPID/environ; "
                                "echo $LC_PAPER [${CUDA_VISIBLE_DEVICES-unset}]; "
                                "ls /proc/$$$$/fd; grep SigIgn /proc/self/status | tail -c 8")));
    rig_assert_log(rig, "a", "", "0\n0\nC []\n0\n1\n2\n0000000\n");
}

static void init_containers_and_sidecars_run_in_order(void **state)
{
    struct rig *rig = *state;
    json_t *sidecar = rig_container(
        "side", "trap 'echo side ends >>$SCRATCH/order; exit 3' TERM; touch $SCRATCH/go; "
                "while :; do sleep 0.02; done");
    tree_set_string(sidecar, "Always", "restartPolicy");
    json_t *job = rig_job(rig_container("main", "echo main >>$SCRATCH/order"));
    tree_set(rig_spec(job),
             json_pack("[ooo]", rig_container("first", "sleep 0.1; echo first >>$SCRATCH/order"),
                       sidecar,
                       rig_container("second", UNTIL_GO "echo second | tee -a $SCRATCH/order")),
             "initContainers");
    assert_string_equal(tree_string(run_to_end(rig, job), "state"), "Succeeded");
    assert_file(rig, "order", "first\nsecond\nmain\nside ends\n");
    assert_json(tree_get(rig_pod(rig, "a"), "containers"), "['main', 'first', 'side', 'second']");
    rig_assert_log(rig, "a", "'container': 'second'", "second\n");
}

static void a_failed_init_container_fails_the_pod(void **state)
{
    struct rig *rig = *state;
    json_t *job = rig_job(rig_container("main", "echo ran"));
    tree_set(rig_spec(job), json_pack("[o]", rig_container("init", "exit 5")), "initContainers");
    assert_string_equal(tree_string(run_to_end(rig, job), "state"), "Failed");
    assert_int_equal(tree_integer(rig_pod(rig, "a"), -1, "exitCode"), 5);
    rig_assert_log(rig, "a", "", "");
}

static void a_failed_container_restarts_after_a_back_off(void **state)
{
    struct rig *rig = *state;
    json_t *job = rig_job(rig_container("main", "printf try; test -e done || ! touch done"));
    tree_set_string(rig_spec(job), "OnFailure", "restartPolicy");
    tree_set(job, json_integer(5), "spec", "backoffLimit");
    assert_string_equal(tree_string(run_to_end(rig, job), "state"), "Succeeded");
    assert_int_equal(tree_integer(rig_pod(rig, "a"), -1, "restarts"), 1);
    assert_int_equal(tree_integer(rig_pod(rig, "a"), -1, "exitCode"), 0);
    const json_t *run = tree_get(rig_pod(rig, "a"), "runs", "main");
    assert_int_equal(tree_integer(run, -1, "restarts"), 1);
    assert_string_equal(tree_string(run, "reason"), "Completed");
    assert_int_equal(tree_integer(run, -1, "previous", "exitCode"), 1);
    assert_in_range(tree_integer(run, 0, "startedAt"), tree_integer(run, 0, "previous", "endedAt"),
                    tree_integer(run, 0, "endedAt"));
    assert_in_range(tree_integer(run, 0, "previous", "endedAt"), 1, clock_now());
    rig_assert_log(rig, "a", "", "try\ntry");
}

static void limits_end_a_job_with_no_order(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    json_t *crashing = rig_job(rig_container("main", "exit 9"));
    tree_set_string(rig_spec(crashing), "OnFailure", "restartPolicy");
    tree_set(crashing, json_integer(1), "spec", "backoffLimit");
    rig_run(rig, "crashing", crashing);
    json_t *slow = rig_job(rig_container("main", "exec sleep 600"));
    json_t *slow_pod = json_deep_copy(slow);
    tree_set(slow, json_integer(1), "spec", "activeDeadlineSeconds");
    rig_run(rig, "slow", slow);
    tree_set(rig_spec(slow_pod), json_integer(1), "activeDeadlineSeconds");
    rig_run(rig, "slow-pod", slow_pod);

    assert_string_equal(tree_string(rig_until_quiet(rig, "crashing"), "reason"),
                        "BackoffLimitExceeded");
    assert_int_equal(tree_integer(rig_pod(rig, "crashing"), -1, "exitCode"), 9);
    assert_string_equal(tree_string(rig_until_quiet(rig, "slow"), "reason"), "DeadlineExceeded");
    assert_string_equal(tree_string(rig_until_quiet(rig, "slow-pod"), "state"), "Failed");
    assert_string_equal(tree_string(rig_pod(rig, "slow-pod"), "reason"), "DeadlineExceeded");
}

static void no_straggler_outlives_its_container(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    json_t *job = rig_job(
        rig_container("main", "env -i sleep 600 & echo $! >$SCRATCH/in-group; "
                              "setsid sleep 600 & echo $! >$SCRATCH/escaped; "
                              "env -i setsid sleep 600 & echo $! >$SCRATCH/disguised; " UNTIL_GO));
    json_array_append_new(tree_get(rig_spec(job), "containers"),
                          rig_container("other", "until [ -e $SCRATCH/end ]; do sleep 0.02; done"));
    rig_run(rig, "a", job);
    pid_t in_group = rig_read_pid(rig, "in-group");
    pid_t escaped = rig_read_pid(rig, "escaped");
    pid_t disguised = rig_read_pid(rig, "disguised");
    assert_true(rig_is_alive(in_group) && rig_is_alive(escaped) && rig_is_alive(disguised));
    rig_write(rig, "go", "");
    RIG_UNTIL(rig, !rig_is_alive(in_group) && !rig_is_alive(escaped));
    rig_write(rig, "end", "");
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Succeeded");
    assert_false(rig_is_alive(disguised));
}

/* The program needs an answer from its helper in order to save, as it would from a data loader. */
static void sigterm_reaches_only_the_first_process_and_is_no_success(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    rig_write(rig, "helper",
              "echo $$ >$SCRATCH/pid; until [ -e ask ]; do sleep 0.02; done; "
              "echo saved >$SCRATCH/saved; touch answer; exec sleep 600");
    json_t *job = rig_job(rig_container(
        "main", "trap 'touch ask; until [ -e answer ]; do sleep 0.02; done; exit 0' TERM; "
                "sh $SCRATCH/helper & wait"));
    tree_set(rig_spec(job), json_integer(600), "terminationGracePeriodSeconds");
    rig_run(rig, "a", job);
    pid_t pid = rig_read_pid(rig, "pid");
    RIG_UNTIL(rig, text_equal(tree_string(rig_report(rig, "a"), "state"), "Running"));
    rig_stop(rig, "a");
    const json_t *report = rig_until_quiet(rig, "a");
    assert_false(rig_is_alive(pid));
    assert_string_equal(tree_string(report, "mirror"), "present");
    assert_string_equal(tree_string(report, "state"), "Running");
    assert_file(rig, "saved", "saved\n");
}

static void sigkill_follows_the_grace_period(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    json_t *job =
        rig_job(rig_container("main", "trap '' TERM; sleep 600 & echo $! >$SCRATCH/pid; wait"));
    tree_set(rig_spec(job), json_integer(1), "terminationGracePeriodSeconds");
    rig_run(rig, "a", job);
    pid_t pid = rig_read_pid(rig, "pid");
    int64_t before = rig_deadline();
    rig_stop(rig, "a");
    rig_until_quiet(rig, "a");
    assert_true(rig_deadline() - before >= 1000);
    assert_false(rig_is_alive(pid));
}

static void a_followed_log_pauses_and_ends_with_its_container(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    rig_run(rig, "a", rig_job(rig_container("main", "echo first; " UNTIL_GO "seq 100000")));
    struct rig_log log = {.pausing = true};
    rig_log_open(rig, "a", "'follow': true", &log);
    RIG_UNTIL(rig, log.writes > 0);
    rig_write(rig, "go", "");
    rig_until_quiet(rig, "a");
    assert_string_equal(buffer_text(&log.text), "first\n");
    log.pausing = false;
    rig->backend->operations->resume_log(log.source);
    SCOPED_FREE char *text = rig_log_finish(rig, &log);
    SCOPED(buffer_release) struct buffer expected = {0};
    buffer_append_text(&expected, "first\n");
    for (int line = 1; line <= 100000; line++)
        buffer_format(&expected, "%d\n", line);
    assert_true(text_equal(text, expected.bytes));
}

int main(int count, char **arguments)
{
    if (rig_is_supervisor(count, arguments))
        return process_supervise(arguments[2]);
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_job_succeeds_and_keeps_its_log),
        RIG_TEST(failures_have_their_exit_codes),
        RIG_TEST(what_cannot_be_given_is_refused),
        RIG_TEST(variables_are_expanded_and_fields_read),
        RIG_TEST(a_job_inherits_no_secret_and_no_descriptor),
        RIG_TEST(init_containers_and_sidecars_run_in_order),
        RIG_TEST(a_failed_init_container_fails_the_pod),
        RIG_TEST(a_failed_container_restarts_after_a_back_off),
        RIG_TEST(limits_end_a_job_with_no_order),
        RIG_TEST(no_straggler_outlives_its_container),
        RIG_TEST(sigterm_reaches_only_the_first_process_and_is_no_success),
        RIG_TEST(sigkill_follows_the_grace_period),
        RIG_TEST(a_followed_log_pauses_and_ends_with_its_container),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
