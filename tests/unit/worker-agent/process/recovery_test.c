/* What the process backend does about orders, restarts and crashes. */
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "tests/unit/worker-agent/process/rig.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/state_file.h"

#define WAITING_JOB                                                                                \
    "echo $PPID >$SCRATCH/supervisor; echo started >>$SCRATCH/starts; "                            \
    "until [ -e $SCRATCH/go ]; do sleep 0.02; done; "

static pid_t start_waiting_job(struct rig *rig, const char *script)
{
    rig_open(rig);
    rig_run(rig, "a", rig_job(rig_container("main", script)));
    RIG_UNTIL(rig, text_equal(tree_string(rig_report(rig, "a"), "state"), "Running"));
    free(rig_read(rig, "starts"));
    return rig_read_pid(rig, "supervisor");
}

static void assert_started_once(struct rig *rig, const char *file)
{
    SCOPED_FREE char *starts = rig_read(rig, file);
    assert_string_equal(starts, "started\n");
}

static void a_running_job_is_picked_up_again(void **state)
{
    struct rig *rig = *state;
    pid_t supervisor = start_waiting_job(rig, WAITING_JOB "echo done");
    SCOPED_FREE char *identity = text_copy(rig->backend->operations->identity(rig->backend));
    rig_close(rig);
    kill(supervisor, SIGTERM);
    rig_open(rig);
    assert_string_equal(rig->backend->operations->identity(rig->backend), identity);
    rig_run(rig, "a", rig_job(rig_container("main", WAITING_JOB)));
    RIG_UNTIL(rig, rig_report(rig, "a"));
    assert_string_equal(tree_string(rig_pod(rig, "a"), "phase"), "Running");
    assert_string_equal(tree_string(rig_report(rig, "a"), "origin", "namespace"), "ml");
    rig_write(rig, "go", "");
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Succeeded");
    assert_started_once(rig, "starts");
}

static void an_outcome_reached_with_no_agent_survives_a_stop(void **state)
{
    struct rig *rig = *state;
    pid_t supervisor = start_waiting_job(rig, WAITING_JOB "echo done; exit 42");
    rig_close(rig);
    rig_write(rig, "go", "");
    RIG_UNTIL(rig, !rig_is_alive(supervisor));
    rig_open(rig);
    rig_stop(rig, "a");
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Failed");
    assert_int_equal(tree_integer(rig_pod(rig, "a"), -1, "exitCode"), 42);
    rig_assert_log(rig, "a", "", "done\n");

    rig_remove(rig, "a");
    RIG_UNTIL(rig, text_equal(tree_string(rig_report(rig, "a"), "mirror"), "absent"));
    SCOPED_FREE char *folder = text_format("%s/attempts/a", rig->data_folder);
    assert_false(file_exists(folder));
    rig->backend->operations->forget(rig->backend, "a");
    assert_null(wire_attempt(rig->backend, "a", false));
}

static void an_outcome_that_overtakes_a_stop_is_kept(void **state)
{
    struct rig *rig = *state;
    pid_t supervisor = start_waiting_job(rig, WAITING_JOB);
    struct backend *backend = rig->backend;
    json_auto_t *order = test_json("{'id': 'a'}");
    wire_order(backend, "stop", order);
    rig_write(rig, "go", "");
    /* The agent's loop does not turn, so it has yet to pass the stop on. */
    for (int64_t deadline = rig_deadline(); rig_is_alive(supervisor); usleep(1000))
        assert_true(clock_monotonic() < deadline);
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Succeeded");
    assert_string_equal(tree_string(rig_report(rig, "a"), "mirror"), "present");
}

static void a_stop_goes_on_after_a_restart(void **state)
{
    struct rig *rig = *state;
    pid_t supervisor = start_waiting_job(rig, WAITING_JOB);
    rig_stop(rig, "a");
    rig_close(rig);
    rig_open(rig);
    const json_t *report = rig_until_quiet(rig, "a");
    assert_string_equal(tree_string(report, "mirror"), "present");
    assert_string_not_equal(tree_string(report, "state"), "Failed");
    RIG_UNTIL(rig, !rig_is_alive(supervisor));
}

static void assert_lost(struct rig *rig, pid_t child)
{
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Failed");
    assert_string_equal(tree_string(rig_pod(rig, "a"), "reason"), "SupervisorLost");
    assert_int_equal(tree_integer(rig_pod(rig, "a"), -1, "exitCode"), 137);
    assert_false(rig_is_alive(child));
    assert_started_once(rig, "starts");
}

static void a_killed_supervisor_fails_its_pod_and_leaves_nothing(void **state)
{
    struct rig *rig = *state;
    pid_t supervisor =
        start_waiting_job(rig, "setsid sleep 600 & echo $! >$SCRATCH/child; " WAITING_JOB);
    kill(supervisor, SIGKILL);
    assert_lost(rig, rig_read_pid(rig, "child"));
    assert_false(tree_is_true(rig_pod(rig, "a"), "disrupted"));
}

static void date_from_another_boot(const struct rig *rig)
{
    SCOPED_FREE char *folder =
        text_format("%s/attempts/a/%s.1", rig->data_folder, tree_string(rig_pod(rig, "a"), "name"));
    struct error error;
    json_auto_t *plan = state_file_read(folder, POD_PLAN, &error);
    assert_string_equal(tree_string(plan, "boot"), clock_boot_id());
    tree_set_string(plan, "another", "boot");
    assert_succeeds(state_file_write(folder, POD_PLAN, plan, &error), &error);
}

static void a_reboot_fails_the_pod(void **state)
{
    struct rig *rig = *state;
    pid_t supervisor = start_waiting_job(rig, "echo $$$$ >$SCRATCH/child; " WAITING_JOB);
    pid_t child = rig_read_pid(rig, "child");
    RIG_UNTIL(rig, rig_pod(rig, "a"));
    date_from_another_boot(rig);
    rig_close(rig);
    kill(supervisor, SIGKILL);
    RIG_UNTIL(rig, !rig_is_alive(supervisor) && !rig_is_alive(child));
    rig_open(rig);
    assert_lost(rig, child);
    assert_int_equal(tree_is_true(rig_pod(rig, "a"), "disrupted"), *clock_boot_id() != '\0');
}

static void an_attempt_that_is_gone_is_not_made_again(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    rig_run(rig, "created", NULL);
    rig_stop(rig, "stopped");
    rig_run(rig, "stopped", rig_job(rig_container("main", "true")));
    assert_string_equal(tree_string(rig_until_quiet(rig, "created"), "mirror"), "absent");
    assert_string_equal(tree_string(rig_until_quiet(rig, "stopped"), "mirror"), "absent");
}

static void a_second_agent_is_refused(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    struct error error;
    assert_null(process_backend_create(rig->loop, &rig->options, &error));
    assert_contains(error.message, "another agent is already using");
}

static void a_damaged_attempt_keeps_the_agent_from_starting(void **state)
{
    struct rig *rig = *state;
    struct error error;
    SCOPED_FREE char *folder = text_format("%s/attempts/a", rig->data_folder);
    assert_succeeds(file_make_folder(folder, &error), &error);
    rig_write(rig, "data/attempts/a/order.json", "{");
    assert_null(process_backend_create(rig->loop, &rig->options, &error));
    assert_contains(error.message, "attempts/a/order.json");
    assert_succeeds(file_remove_tree(folder, &error), &error);
}

static void stop_all_ends_every_job(void **state)
{
    struct rig *rig = *state;
    start_waiting_job(rig, "echo $$$$ >$SCRATCH/child; " WAITING_JOB);
    pid_t child = rig_read_pid(rig, "child");
    rig_close(rig);
    struct error error;
    assert_succeeds(process_stop_all(rig->data_folder, &error), &error);
    assert_false(rig_is_alive(child));
}

static void run_counted_job(struct rig *rig, const char *id)
{
    SCOPED_FREE char *script = text_format("echo started >>$SCRATCH/%s", id);
    rig_run(rig, id, rig_job(rig_container("main", script)));
}

/* Each round kills an agent's whole process group a little later in its work on a new job. */
static void no_moment_of_death_starts_a_job_twice(void **state)
{
    struct rig *rig = *state;
    for (int round = 0; round < 30; round++) {
        SCOPED_FREE char *id = text_format("job-%d", round);
        int ready[2];
        assert_int_equal(pipe(ready), 0);
        pid_t agent = fork();
        assert_true(agent >= 0);
        if (agent == 0) {
            setpgid(0, 0);
            rig->loop = event_base_new();
            rig_open(rig);
            close(ready[1]);
            run_counted_job(rig, id);
            _exit(event_base_loop(rig->loop, EVLOOP_NO_EXIT_ON_EMPTY));
        }
        close(ready[1]);
        char nothing;
        assert_int_equal(read(ready[0], &nothing, 1), 0);
        close(ready[0]);
        usleep((useconds_t)(round * round * 40));
        kill(-agent, SIGKILL);
        waitpid(agent, NULL, 0);

        rig_open(rig);
        run_counted_job(rig, id);
        assert_string_equal(tree_string(rig_until_quiet(rig, id), "state"), "Succeeded");
        assert_started_once(rig, id);
        rig_remove(rig, id);
        RIG_UNTIL(rig, text_equal(tree_string(rig_report(rig, id), "mirror"), "absent"));
        rig_close(rig);
    }
}

int main(int count, char **arguments)
{
    if (rig_is_supervisor(count, arguments))
        return process_supervise(arguments[2]);
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_running_job_is_picked_up_again),
        RIG_TEST(an_outcome_reached_with_no_agent_survives_a_stop),
        RIG_TEST(an_outcome_that_overtakes_a_stop_is_kept),
        RIG_TEST(a_stop_goes_on_after_a_restart),
        RIG_TEST(a_killed_supervisor_fails_its_pod_and_leaves_nothing),
        RIG_TEST(a_reboot_fails_the_pod),
        RIG_TEST(an_attempt_that_is_gone_is_not_made_again),
        RIG_TEST(a_second_agent_is_refused),
        RIG_TEST(a_damaged_attempt_keeps_the_agent_from_starting),
        RIG_TEST(stop_all_ends_every_job),
        RIG_TEST(no_moment_of_death_starts_a_job_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
