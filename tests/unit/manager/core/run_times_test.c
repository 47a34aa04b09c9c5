/* Run times on their way from a manifest to the scheduler, and what is learned of them. */
#include "tests/unit/support.h"

#include <event2/event.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/expectations.h"
#include "manager/store/lesson_table.h"
#include "tests/unit/manager/core/rig.h"

#define EXPECT(time) "'annotations': {'" ANNOTATION_EXPECTED_RUN_TIME "': '" time "'}"
#define LIMIT(seconds) "'labels': {'" LABEL_MAX_EXECUTION_TIME "': '" seconds "'}"
#define LESSONS "SELECT count(*) FROM lessons"

static int64_t submit(struct rig *rig, const char *marks, const char *spec)
{
    static int number;
    rig_write(
        rig, WRITE_CREATE,
        test_json(
            "{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {'name': 'job-%d'%s %s}, "
            "'spec': {%s 'template': {'spec': {'restartPolicy': 'Never', 'containers': "
            "[{'name': 'main', 'image': 'image', 'resources': {'requests': {'cpu': '1'}}}]}}}}",
            ++number, *marks ? "," : "", marks, spec));
    return rig_query(rig, "SELECT max(id) FROM jobs");
}

static void check_run_time(struct rig *rig, int64_t id, enum run_basis basis, int64_t length)
{
    struct run_time time = expectations_run_time(rig->core->jobs, id);
    assert_int_equal(time.basis, basis);
    assert_int_equal(time.length, length);
}

static void edit_expected_time(struct rig *rig, int64_t id, const char *time)
{
    SCOPED(object_release) struct object origin = {0};
    assert_int_equal(objects_find_id(rig->objects, id, &origin, &rig->error), 1);
    tree_set_string(origin.body, time, "metadata", "annotations", ANNOTATION_EXPECTED_RUN_TIME);
    rig_write(rig, WRITE_UPDATE, json_incref(origin.body));
}

static const struct attempt_row *charged_attempt(struct rig *rig)
{
    rig_run_until(rig, rig_has_charged, 1);
    const struct attempt *attempt =
        attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", "");
    while (!attempt->row.life.charged)
        attempt = attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", attempt->row.id);
    return &attempt->row;
}

static void report(struct rig *rig, const char *state)
{
    for (int64_t start = clock_steady(); clock_steady() < start + 3;)
        continue;
    json_decref(rig_report(
        rig,
        test_json("{'attempts': [{'id': '%s', 'mirror': 'present', 'state': '%s', 'quiet': %s}]}",
                  charged_attempt(rig)->id, state,
                  text_equal(state, "Running") ? "false" : "true")));
    rig_commit(rig);
}

static void the_least_of_the_stated_times_counts_and_is_no_part_of_the_shape(void **state)
{
    struct rig *rig = *state;
    int64_t plain = submit(rig, "", "");
    int64_t declared = submit(rig, EXPECT("90m"), "");
    int64_t limited = submit(rig, LIMIT("600"), "");
    int64_t capped = submit(rig, EXPECT("2h") "," LIMIT("3600"), "");
    int64_t endless = submit(rig, LIMIT("2147483647"), "");
    assert_int_equal(rig_query(rig, "SELECT count(DISTINCT shape) FROM jobs"), 1);
    int64_t active = submit(rig, LIMIT("600"), "'activeDeadlineSeconds': 60,");
    for (int start = 0; start < 2; start++) {
        check_run_time(rig, plain, RUN_UNKNOWN, 0);
        check_run_time(rig, declared, RUN_DECLARED, 90 * CLOCK_MINUTE);
        check_run_time(rig, limited, RUN_LIMIT, 10 * CLOCK_MINUTE);
        check_run_time(rig, capped, RUN_LIMIT, CLOCK_HOUR);
        check_run_time(rig, endless, RUN_UNKNOWN, 0);
        check_run_time(rig, active, RUN_LIMIT, CLOCK_MINUTE);
        rig_restart(rig);
    }
}

static void time_used_comes_off_the_limit_alone(void **state)
{
    (void)state;
    const struct stated_times times = {CLOCK_HOUR, 3 * CLOCK_HOUR};
    struct run_terms terms = job_run_terms(times, CLOCK_HOUR / 2, -1);
    assert_int_equal(terms.declared, CLOCK_HOUR);
    assert_int_equal(terms.limit, 5 * CLOCK_HOUR / 2);
    assert_int_equal(job_run_terms(times, 4 * CLOCK_HOUR, -1).limit, 1);
}

static void an_edit_counts_only_while_the_job_waits(void **state)
{
    struct rig *rig = *state;
    int64_t id = submit(rig, EXPECT("1h"), "");
    rig_commit(rig);
    edit_expected_time(rig, id, "9h");
    rig_fail_commit(rig);
    check_run_time(rig, id, RUN_DECLARED, CLOCK_HOUR);
    edit_expected_time(rig, id, "2h");
    check_run_time(rig, id, RUN_DECLARED, 2 * CLOCK_HOUR);
    rig_connect(rig, 1);
    int64_t end = charged_attempt(rig)->placement.expected_end;
    assert_in_range(charged_attempt(rig)->life.placed_at + 2 * CLOCK_HOUR - end, 0, CLOCK_MINUTE);
    edit_expected_time(rig, id, "3h");
    rig_restart(rig);
    assert_int_equal(charged_attempt(rig)->placement.expected_end, end);
    assert_int_equal(rig_query(rig, "SELECT declared_time FROM jobs"), 3 * CLOCK_HOUR);
    assert_int_equal(rig_query(rig, "SELECT instr(body, 'expectedEnd') FROM payloads"), 0);
}

static void successes_teach_and_are_remembered_but_early_failures_do_not(void **state)
{
    struct rig *rig = *state;
    rig_connect(rig, 1);
    submit(rig, EXPECT("1h"), "");
    report(rig, "Running");
    report(rig, "Failed");
    assert_int_equal(rig_query(rig, LESSONS), 0);
    for (int count = 1; count <= 8; count++) {
        submit(rig, "", "");
        report(rig, "Running");
        report(rig, "Succeeded");
        assert_int_equal(rig_query(rig, LESSONS), count);
    }
    int64_t id = submit(rig, "", "");
    struct run_time learned = expectations_run_time(rig->core->jobs, id);
    assert_int_equal(learned.basis, RUN_LEARNED);
    rig_connect(rig, 0);
    rig_restart(rig);
    check_run_time(rig, id, RUN_LEARNED, learned.length);
}

static bool has_passed(struct rig *rig, int64_t instant)
{
    event_base_loopexit(rig->loop, &(struct timeval){.tv_usec = 10000});
    return clock_steady() > instant;
}

static void a_failure_after_the_declared_time_teaches(void **state)
{
    struct rig *rig = *state;
    rig_connect(rig, 1);
    submit(rig, EXPECT("1s"), "");
    report(rig, "Running");
    rig_run_until(rig, has_passed, clock_steady() + CLOCK_SECOND);
    assert_int_equal(charged_attempt(rig)->life.order, ORDER_RUN);
    report(rig, "Failed");
    assert_int_equal(rig_query(rig, LESSONS " WHERE ran_for > 1000"), 1);
}

static void a_busy_queue_does_not_push_out_a_quiet_ones_lessons(void **state)
{
    struct rig *rig = *state;
    for (int count = 0; count < 5000; count++) {
        const struct placement placement = {.namespace = "default",
                                            .queue = count ? "busy" : "quiet"};
        assert_succeeds(lesson_table_add(rig->store, &placement, count, &rig->error), &rig->error);
    }
    assert_int_equal(rig_query(rig, LESSONS " WHERE queue = 'quiet'"), 1);
    assert_in_range(rig_query(rig, LESSONS), 257, 257 + 64);
    for (int count = 0; count < 5000; count++) {
        SCOPED_FREE char *queue = text_format("q%d", count);
        const struct placement placement = {.namespace = "default", .queue = queue};
        assert_succeeds(lesson_table_add(rig->store, &placement, count, &rig->error), &rig->error);
    }
    assert_in_range(rig_query(rig, LESSONS), 4096, 4096 + 64);
    rig_commit(rig);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_least_of_the_stated_times_counts_and_is_no_part_of_the_shape),
        cmocka_unit_test(time_used_comes_off_the_limit_alone),
        TEST(an_edit_counts_only_while_the_job_waits),
        TEST(successes_teach_and_are_remembered_but_early_failures_do_not),
        TEST(a_failure_after_the_declared_time_teaches),
        TEST(a_busy_queue_does_not_push_out_a_quiet_ones_lessons),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
