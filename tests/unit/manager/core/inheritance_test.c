/* One job under two attached managers with databases of their own. The test plays the cluster: it
 * takes the records that are due from one, and hands them to the other. */
#include "manager/jobs/inheritance.h"

#include <event2/event.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/clusters/orders.h"
#include "manager/jobs/record.h"
#include "manager/jobs/recording.h"
#include "manager/store/backup.h"
#include "tests/unit/manager/core/rig.h"
#include "tests/unit/support.h"

#define RUNNING "'mirror': 'present', 'state': 'Running'"
#define ONE_POD ", 'pods': [{'name': 'p', 'podSet': 'main', 'node': 'n', 'phase': 'Running'}]"
#define GONE "'mirror': 'absent', 'state': 'Running', 'quiet': true"
#define COMPLETE "{'conditions': [{'type': 'Complete', 'status': 'True'}]}"

enum {
    JOB = 1000000,
    TIME_LIMIT_SECONDS = 1000
};

static struct {
    struct rig *old, *new;
    json_t *origin; /* as the cluster has it, but for its record */
    json_t *record;
} test;

static void run_rounds(struct rig *rig)
{
    for (int turn = 0; turn < 8; turn++) {
        event_base_loop(rig->loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        rig_commit(rig);
    }
}

static void import(struct rig *rig, enum write_verb verb)
{
    json_auto_t *content = json_deep_copy(test.origin);
    const struct write_request request = {.verb = verb,
                                          .resource = resource_by_key("jobs.batch"),
                                          .namespace = "default",
                                          .name = "job",
                                          .object = verb == WRITE_DELETE ? NULL : content,
                                          .imported = test.origin,
                                          .id = JOB};
    json_auto_t *stored = objects_write(rig->objects, &request, NULL, &rig->error);
    assert_succeeds(stored ? 0 : -1, &rig->error);
}

static void hold(struct rig *rig, bool is_held)
{
    tree_set_string(test.origin, is_held ? "true" : NULL, "metadata", "annotations",
                    ANNOTATION_HOLD);
    import(rig, WRITE_UPDATE);
    run_rounds(rig);
}

static bool is_due(struct rig *rig)
{
    return recording_is_due(rig->core->jobs, JOB);
}

static void write_record(struct rig *rig)
{
    SCOPED(due_record_release) struct due_record due = {0};
    rig_commit(rig);
    assert_succeeds(recording_read_due(rig->core->jobs, JOB, &due, &rig->error), &rig->error);
    assert_true(due.is_due && due.is_durable);
    if (due.text) {
        json_decref(test.record);
        test.record = tree_parse_stored(due.text, strlen(due.text));
        assert_succeeds(recording_settle(rig->core->jobs, JOB, test.record, &rig->error),
                        &rig->error);
    }
    assert_succeeds(recording_confirm(rig->core->jobs, JOB, &rig->error), &rig->error);
    rig_commit(rig);
}

static void inherit(struct rig *rig)
{
    SCOPED(object_release) struct object origin = {0};
    assert_int_equal(objects_find_id(rig->objects, JOB, &origin, &rig->error), 1);
    assert_succeeds(
        inheritance_take(rig->core->jobs, &origin, test.origin, test.record, &rig->error),
        &rig->error);
}

static void undo(struct rig *rig)
{
    jobs_set_standstill(rig->core->jobs, "catching up");
    assert_succeeds(inheritance_undo(rig->core->jobs, JOB, &rig->error), &rig->error);
    run_rounds(rig);
}

static const char *recorded_id(void)
{
    return tree_string(test.record, "attempt", "id");
}

static void report_on(struct rig *rig, const char *id, const char *members)
{
    json_decref(rig_report(rig, test_json("{'attempts': [{'id': '%s', %s}]}", id, members)));
    run_rounds(rig);
}

static void report(struct rig *rig, const char *members)
{
    report_on(rig, recorded_id(), members);
}

static const struct attempt_row *owed(struct rig *rig, const char *id)
{
    const struct attempt *attempt = attempt_index_find_owed(jobs_attempts(rig->core->jobs), id);
    assert_non_null(attempt);
    return &attempt->row;
}

static void expect_state(struct rig *rig, const char *state, int64_t charged)
{
    json_auto_t *job = rig_get(rig, "Job", "job");
    assert_string_equal(tree_string(job, "metadata", "annotations", ANNOTATION_STATE), state);
    assert_true(rig_has_charged(rig, charged));
    assert_int_equal(rig_query(rig, "SELECT count(*) FROM attempts WHERE charged"), charged);
}

static void let_pass(int64_t duration)
{
    clock_resume(clock_origin() + duration, clock_calendar());
}

/* The old manager has placed the job, and has yet to write its record. The new one only has it. */
static int set_up(void **state)
{
    (void)state;
    test.record = NULL;
    test.origin = test_json(
        "{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {'namespace': 'default', 'name': "
        "'job', 'uid': 'u', 'labels': {'" LABEL_MAX_EXECUTION_TIME "': '%d'}}, 'spec': "
        "{'template': {'spec': {'restartPolicy': 'Never', 'containers': [{'name': 'main', "
        "'image': 'image', 'resources': {'requests': {'cpu': '3'}}}]}}}}",
        TIME_LIMIT_SECONDS);
    test.old = rig_create_attached();
    test.new = rig_create_attached();
    import(test.old, WRITE_CREATE);
    import(test.new, WRITE_CREATE);
    jobs_set_standstill(test.new->core->jobs, "catching up");
    rig_commit(test.new);
    rig_connect(test.old, 9);
    rig_run_until(test.old, rig_has_charged, 1);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rig_destroy(test.old);
    rig_destroy(test.new);
    json_decref(test.origin);
    json_decref(test.record);
    return 0;
}

static void start_running(void)
{
    write_record(test.old);
    report(test.old, RUNNING ONE_POD);
    write_record(test.old);
}

static void an_order_waits_for_its_record_even_after_a_restart(void **state)
{
    (void)state;
    rig_restart(test.old);
    const struct cluster_fence fence = {0};
    struct outbox *outbox = outbox_create(test.old->store, &fence);
    struct orders *orders = orders_create(test.old->core->jobs, "a", outbox);
    orders_begin(orders);
    while (orders_have_work(orders))
        assert_succeeds(orders_step(orders, &test.old->error), &test.old->error);
    assert_int_equal(outbox_backlog(outbox), 0);

    write_record(test.old);
    orders_release(orders, owed(test.old, recorded_id()));
    assert_succeeds(orders_step(orders, &test.old->error), &test.old->error);
    assert_true(outbox_backlog(outbox) > 0);
    orders_destroy(orders);
    outbox_destroy(outbox);
}

static void a_confirmation_that_is_rolled_back_leaves_the_record_due(void **state)
{
    (void)state;
    assert_succeeds(recording_confirm(test.old->core->jobs, JOB, &test.old->error),
                    &test.old->error);
    assert_false(is_due(test.old));
    rig_fail_commit(test.old);
    assert_int_equal(recording_backlog(test.old->core->jobs).count, 1);
}

static void an_attempt_is_charged_before_its_cluster_reports_and_is_never_created(void **state)
{
    (void)state;
    write_record(test.old);
    inherit(test.new);
    rig_restart(test.new);
    expect_state(test.new, "Placed", 1);
    const struct attempt_row *attempt = owed(test.new, recorded_id());
    assert_true(attempt->life.created);
    assert_string_equal(attempt->placement.cluster_queue, "q");
    assert_false(is_due(test.new));

    jobs_set_standstill(test.new->core->jobs, "so that it stays in its queue");
    report(test.new, GONE);
    expect_state(test.new, "Pending", 0);
    assert_int_equal(rig_query(test.new, "SELECT retries + time_used FROM jobs"), 0);
}

static void retries_and_time_used_carry_over(void **state)
{
    (void)state;
    start_running();
    let_pass(100 * CLOCK_SECOND);
    report(test.old, GONE);
    write_record(test.old);
    let_pass(CLOCK_MINUTE);
    rig_connect(test.old, 9);
    rig_run_until(test.old, rig_has_charged, 1);
    start_running();
    int64_t deadline = owed(test.old, recorded_id())->life.end_deadline;
    let_pass(200 * CLOCK_SECOND);

    inherit(test.new);
    report(test.new, RUNNING ONE_POD);
    expect_state(test.new, "Running", 1);
    assert_int_equal(rig_query(test.new, "SELECT attempts FROM jobs"), 2);
    assert_int_equal(rig_query(test.new, "SELECT retries FROM jobs"), 1);
    assert_int_equal(rig_query(test.new, "SELECT time_used / 100000 FROM jobs"), 1);
    assert_true(llabs(owed(test.new, recorded_id())->life.end_deadline - deadline) < CLOCK_SECOND);
}

static void a_stop_in_flight_goes_on_and_its_run_is_counted(void **state)
{
    (void)state;
    start_running();
    let_pass(CLOCK_MINUTE);
    hold(test.old, true);
    write_record(test.old);
    hold(test.new, false);
    inherit(test.new);
    expect_state(test.new, "Stopping", 1);
    assert_int_equal(owed(test.new, recorded_id())->life.cause, CAUSE_HELD);
    report(test.new, GONE);
    expect_state(test.new, "Pending", 0);
    assert_int_equal(rig_query(test.new, "SELECT running / 60000 FROM job_usage"), 1);
}

static void a_hold_that_came_after_the_record_stops_the_job(void **state)
{
    (void)state;
    start_running();
    hold(test.new, true);
    inherit(test.new);
    expect_state(test.new, "Stopping", 1);
    assert_true(is_due(test.new));
}

static void a_failed_commit_undoes_an_inheritance(void **state)
{
    (void)state;
    start_running();
    inherit(test.new);
    rig_fail_commit(test.new);
    expect_state(test.new, "Pending", 0);
    inherit(test.new);
    expect_state(test.new, "Running", 1);
}

static void a_placement_without_a_record_is_called_off(void **state)
{
    (void)state;
    undo(test.old);
    expect_state(test.old, "Pending", 0);
    assert_int_equal(rig_query(test.old, "SELECT count(*) FROM attempts"), 0);
    assert_int_equal(rig_query(test.old, "SELECT attempts FROM jobs"), 0);
}

static void drain(struct rig *rig, bool drains)
{
    json_t *cluster = rig_get(rig, "WorkerCluster", "a");
    tree_set(cluster, json_boolean(drains), "spec", "drain");
    rig_write(rig, WRITE_UPDATE, cluster);
    run_rounds(rig);
}

static void an_eviction_without_a_record_is_taken_back(void **state)
{
    (void)state;
    start_running();
    let_pass(CLOCK_MINUTE);
    drain(test.old, true);
    expect_state(test.old, "Stopping", 1);
    drain(test.old, false);
    undo(test.old);
    expect_state(test.old, "Running", 1);
    assert_int_equal(rig_query(test.old, "SELECT time_used FROM jobs"), 0);
}

static void an_end_that_the_cluster_reported_is_not_taken_back(void **state)
{
    (void)state;
    start_running();
    report(test.old, GONE);
    undo(test.old);
    expect_state(test.old, "Pending", 0);
    assert_int_equal(rig_query(test.old, "SELECT retries FROM jobs"), 1);
    write_record(test.old);
    assert_null(tree_get(test.record, "attempt", "placement"));
}

static void a_later_attempt_ends_the_stored_one_which_is_removed_if_it_runs_on(void **state)
{
    (void)state;
    start_running();
    inherit(test.new);
    SCOPED_FREE char *first = text_copy(recorded_id());
    let_pass(CLOCK_MINUTE);
    hold(test.old, true);
    report(test.old, GONE);
    let_pass(CLOCK_HOUR);
    hold(test.old, false);
    rig_run_until(test.old, rig_has_charged, 1);
    write_record(test.old);

    assert_true(inheritance_outdates(test.new->core->jobs, JOB, test.record));
    assert_false(inheritance_outdates(test.old->core->jobs, JOB, test.record));
    inherit(test.new);
    expect_state(test.new, "Placed", 1);
    assert_int_equal(rig_query(test.new, "SELECT count(*) FROM attempts"), 2);
    assert_int_equal(rig_query(test.new, "SELECT running / 60000 FROM job_usage"), 1);
    report_on(test.new, first, RUNNING ONE_POD);
    assert_int_equal(owed(test.new, first)->life.order, ORDER_REMOVE);
    assert_int_equal(owed(test.new, recorded_id())->life.order, ORDER_RUN);
}

static void the_record_that_won_replaces_a_placement_of_the_same_number(void **state)
{
    (void)state;
    write_record(test.old);
    jobs_set_standstill(test.new->core->jobs, NULL);
    rig_connect(test.new, 9);
    rig_run_until(test.new, rig_has_charged, 1);
    inherit(test.new);
    expect_state(test.new, "Placed", 1);
    assert_int_equal(rig_query(test.new, "SELECT count(*) FROM attempts"), 1);
    assert_true(owed(test.new, recorded_id())->life.charged);
}

static void a_final_status_ends_the_job_and_keeps_its_mirror(void **state)
{
    (void)state;
    start_running();
    inherit(test.new);
    tree_set(test.origin, test_json(COMPLETE), "status");
    inherit(test.new);
    expect_state(test.new, "Succeeded", 0);
    assert_int_equal(rig_query(test.new, "SELECT standing_order = 'stop' FROM attempts"), 1);
    assert_int_equal(rig_query(test.new, "SELECT outcome = 'Succeeded' FROM job_usage"), 1);
    assert_false(is_due(test.new));
}

static void pods_that_outlive_a_success_stay_charged(void **state)
{
    (void)state;
    start_running();
    report(test.old, "'mirror': 'present', 'state': 'Succeeded'" ONE_POD);
    write_record(test.old);
    assert_true(record_lingers(test.record));
    inherit(test.new);
    expect_state(test.new, "Running", 1);

    tree_set(test.origin, test_json(COMPLETE), "status");
    inherit(test.new);
    expect_state(test.new, "Succeeded", 1);
    report(test.new, "'mirror': 'present', 'state': 'Succeeded', 'quiet': true");
    expect_state(test.new, "Succeeded", 0);
    assert_true(is_due(test.new));
}

static void a_resume_that_clears_what_the_job_keeps_off_is_recorded(void **state)
{
    (void)state;
    start_running();
    report(test.old, GONE);
    write_record(test.old);
    assert_non_null(tree_get(test.record, "avoided", "a"));
    jobs_set_standstill(test.old->core->jobs, "so that it stays in its queue");
    hold(test.old, true);
    assert_false(is_due(test.old));
    hold(test.old, false);
    write_record(test.old);
    assert_null(tree_get(test.record, "avoided"));
    assert_int_equal(tree_integer(test.record, 0, "retries"), 1);
}

static void a_size_of_the_same_generation_is_taken_if_it_differs(void **state)
{
    (void)state;
    start_running();
    json_t *sets = tree_get(test.record, "attempt", "placement", "podSets");
    tree_set(json_array_get(sets, 0), json_integer(4), "count");
    inherit(test.old);
    assert_int_equal(placement_count_pods(&owed(test.old, recorded_id())->placement), 4);
}

static void only_a_placement_that_was_never_ordered_is_called_off_for_an_edit(void **state)
{
    (void)state;
    struct jobs *jobs = test.old->core->jobs;
    assert_int_equal(inheritance_call_off(jobs, JOB, NULL, &test.old->error), 1);
    rig_run_until(test.old, rig_has_charged, 1);
    write_record(test.old);
    assert_int_equal(inheritance_call_off(jobs, JOB, test.record, &test.old->error), 0);
    assert_int_equal(inheritance_call_off(jobs, JOB, NULL, &test.old->error), 0);
    expect_state(test.old, "Placed", 1);
}

static void a_backup_with_records_waits_for_no_cluster(void **state)
{
    (void)state;
    assert_succeeds(
        store_set_setting(test.new->store, BACKUP_SETTING, BACKUP_SETTING_FRESH, &test.new->error),
        &test.new->error);
    rig_write(test.new, WRITE_CREATE,
              test_json("{'apiVersion': 'ferry.dev/v1', 'kind': 'WorkerCluster', 'metadata': "
                        "{'name': 'silent'}}"));
    rig_restart(test.new);
    rig_connect(test.new, 9);
    run_rounds(test.new);
    expect_state(test.new, "Placed", 1);
}

static void report_stray(struct rig *rig, const char *uid, int number)
{
    json_decref(rig_report(
        rig,
        test_json("{'attempts': [{'id': 'stray', " RUNNING ONE_POD ", 'origin': {'apiVersion': "
                  "'batch/v1', 'kind': 'Job', 'namespace': 'default', 'name': 'job', 'uid': "
                  "'%s', 'manager': '%s', 'number': %d}}]}",
                  uid, jobs_manager_id(rig->core->jobs), number)));
    run_rounds(rig);
}

static void a_copy_that_the_job_has_left_behind_is_removed(void **state)
{
    (void)state;
    start_running();
    hold(test.old, true);
    report(test.old, GONE);
    write_record(test.old);
    inherit(test.new);
    report_stray(test.new, "u", 1);
    assert_int_equal(owed(test.new, "stray")->life.order, ORDER_REMOVE);
    expect_state(test.new, "Pending", 0);
}

static void the_copy_of_a_missing_job_is_removed_only_on_the_clusters_word(void **state)
{
    (void)state;
    struct orphans *orphans = test.new->core->orphans;
    report_stray(test.new, "of an earlier job", 1);
    assert_null(attempt_index_find_owed(jobs_attempts(test.new->core->jobs), "stray"));
    orphans_disown(orphans, orphans_find(orphans, "a", "stray"));
    run_rounds(test.new);
    assert_int_equal(owed(test.new, "stray")->life.order, ORDER_REMOVE);
    expect_state(test.new, "Pending", 1);
    report_on(test.new, "stray", GONE);
    assert_int_equal(rig_query(test.new, "SELECT count(*) FROM attempts"), 0);
}

static void a_record_that_cannot_be_read_changes_nothing(void **state)
{
    (void)state;
    write_record(test.old);
    const char *const members[] = {"id", "number", "cluster", "order", "progress"};
    for (size_t index = 0; index < COUNT_OF(members); index++) {
        json_t *attempt = tree_get(test.record, "attempt");
        json_t *value = json_incref(tree_get(attempt, members[index]));
        tree_set(attempt, json_array(), members[index]);
        inherit(test.new);
        expect_state(test.new, "Pending", 0);
        tree_set(attempt, value, members[index]);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_order_waits_for_its_record_even_after_a_restart),
        TEST(a_confirmation_that_is_rolled_back_leaves_the_record_due),
        TEST(an_attempt_is_charged_before_its_cluster_reports_and_is_never_created),
        TEST(retries_and_time_used_carry_over),
        TEST(a_stop_in_flight_goes_on_and_its_run_is_counted),
        TEST(a_hold_that_came_after_the_record_stops_the_job),
        TEST(a_failed_commit_undoes_an_inheritance),
        TEST(a_placement_without_a_record_is_called_off),
        TEST(an_eviction_without_a_record_is_taken_back),
        TEST(an_end_that_the_cluster_reported_is_not_taken_back),
        TEST(a_later_attempt_ends_the_stored_one_which_is_removed_if_it_runs_on),
        TEST(the_record_that_won_replaces_a_placement_of_the_same_number),
        TEST(a_final_status_ends_the_job_and_keeps_its_mirror),
        TEST(pods_that_outlive_a_success_stay_charged),
        TEST(a_resume_that_clears_what_the_job_keeps_off_is_recorded),
        TEST(a_size_of_the_same_generation_is_taken_if_it_differs),
        TEST(only_a_placement_that_was_never_ordered_is_called_off_for_an_edit),
        TEST(a_backup_with_records_waits_for_no_cluster),
        TEST(a_copy_that_the_job_has_left_behind_is_removed),
        TEST(the_copy_of_a_missing_job_is_removed_only_on_the_clusters_word),
        TEST(a_record_that_cannot_be_read_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
