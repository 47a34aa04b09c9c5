#include "tests/unit/support.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/clusters/orders.h"
#include "tests/unit/manager/core/rig.h"

enum {
    MANY = 200 /* more than one step deals with */
};

static void run_jobs(struct rig *rig, int count)
{
    rig_submit(rig, 0, count);
    rig_connect(rig, count);
    rig_run_until(rig, rig_has_charged, count);
}

static const struct attempt *first_attempt(struct rig *rig)
{
    return attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", "");
}

static void report_running(struct rig *rig, const char *id)
{
    json_decref(rig_report(
        rig, test_json("{'attempts': [{'id': '%s', 'digest': '0123456789abcdef', 'mirror': "
                       "'present', 'state': 'Running', 'status': {'active': 1}, 'pods': [{'name': "
                       "'p', 'podSet': 'main', 'node': 'n', 'phase': 'Running'}]}]}",
                       id)));
}

static void assert_state(struct rig *rig, const char *name, const char *state)
{
    json_auto_t *job = rig_get(rig, "Job", name);
    assert_string_equal(tree_string(job, "metadata", "annotations", ANNOTATION_STATE), state);
}

static void the_manifest_is_written_once(void **state)
{
    struct rig *rig = *state;
    run_jobs(rig, 1);
    report_running(rig, first_attempt(rig)->row.id);
    json_auto_t *job = rig_get(rig, "Job", "job-0");
    assert_state(rig, "job-0", "Running");
    assert_json(tree_get(job, "spec", "suspend"), "false");
    assert_json(tree_get(job, "status", "active"), "1");
    assert_int_equal(rig_query(rig,
                               "SELECT json_extract(body, '$.metadata.resourceVersion') + 0 = id "
                               "FROM objects WHERE name = 'job-0'"),
                     1);
}

static void a_watch_sees_each_state_with_the_manifest_of_its_time(void **state)
{
    struct rig *rig = *state;
    const struct feed *feed = objects_feed(rig->objects);
    int64_t revision = feed_revision(feed);
    run_jobs(rig, 1);
    json_t *job = rig_get(rig, "Job", "job-0");
    tree_set_string(job, "edited", "metadata", "labels", "mark");
    rig_write(rig, WRITE_UPDATE, json_incref(job));
    report_running(rig, first_attempt(rig)->row.id);
    rig_write(rig, WRITE_DELETE, job);
    rig_commit(rig);

    SCOPED(buffer_release) struct buffer story = {0};
    for (const struct change *change; (change = feed_next(feed, revision)); revision++) {
        size_t length = 0;
        const char *text = feed_text(feed, change, &length, &rig->error);
        json_auto_t *seen = tree_parse_stored(text, length);
        if (!change->resource->adapter)
            continue;
        assert_true(tree_equal(feed_labels(change), tree_get(seen, "metadata", "labels")));
        buffer_format(&story, "%s:%s ",
                      tree_string(seen, "metadata", "annotations", ANNOTATION_STATE),
                      tree_string(seen, "metadata", "labels", "mark"));
    }
    assert_string_equal(buffer_text(&story),
                        "Pending: Placed: Placed:edited Running:edited Running:edited ");
}

static void a_report_that_changes_nothing_writes_nothing(void **state)
{
    struct rig *rig = *state;
    run_jobs(rig, 1);
    report_running(rig, first_attempt(rig)->row.id);
    rig_restart(rig);
    int64_t work = rig_database_work();
    report_running(rig, first_attempt(rig)->row.id);
    assert_int_equal(rig_database_work(), work);
}

static void only_reports_that_differ_are_wanted(void **state)
{
    struct rig *rig = *state;
    run_jobs(rig, 1);
    report_running(rig, first_attempt(rig)->row.id);
    rig_restart(rig);
    const char *id = first_attempt(rig)->row.id;
    const char *briefs =
        "{'briefs': [{'id': '%s', 'digest': '%s'}, {'id': 'other', 'digest': '%s'}]}";
    json_auto_t *same =
        rig_report(rig, test_json(briefs, id, "0123456789abcdef", "0123456789abcdef"));
    assert_json(same, "{'wanted': ['other']}");
    json_auto_t *changed = rig_report(rig, test_json(briefs, id, "fedcba9876543210", ""));
    assert_true(tree_contains_string(tree_get(changed, "wanted"), id));
}

static void run_orders_that_are_held_are_not_repeated(void **state)
{
    struct rig *rig = *state;
    run_jobs(rig, 1);
    for (int is_held = 0; is_held <= 1; is_held++) {
        const struct cluster_fence no_fence = {0};
        struct outbox *outbox = outbox_create(rig->store, &no_fence);
        struct orders *orders = orders_create(rig->core->jobs, "a", outbox);
        if (is_held)
            orders_note_held(orders, first_attempt(rig)->row.id);
        orders_begin(orders);
        assert_succeeds(orders_step(orders, &rig->error), &rig->error);
        assert_int_equal(outbox_backlog(outbox) == 0, is_held);
        orders_destroy(orders);
        outbox_destroy(outbox);
    }
}

static void ask_for_cpus(struct rig *rig)
{
    rig_write(rig, WRITE_CREATE,
              test_json("{'apiVersion': 'v1', 'kind': 'LimitRange', 'metadata': {'name': 'l'}, "
                        "'spec': {'limits': [{'type': 'Container', 'default': {'cpu': '2'}}]}}"));
}

static int64_t count_shapes_with_cpus(struct rig *rig)
{
    return rig_query(rig, "SELECT count(*) FROM jobs JOIN shapes ON shape = digest "
                          "WHERE instr(body, '\"cpu\"')");
}

static void a_review_goes_on_after_a_restart(void **state)
{
    struct rig *rig = *state;
    rig_submit(rig, 0, MANY);
    ask_for_cpus(rig);
    rig_restart(rig);
    assert_in_range(count_shapes_with_cpus(rig), 1, MANY - 1);
    rig_run_until(rig, rig_has_reviews, 0);
    assert_int_equal(count_shapes_with_cpus(rig), MANY);
}

/* The last job outranks the rest, so it is placed long before the review gets to it. */
static void no_job_is_placed_on_an_outdated_shape(void **state)
{
    struct rig *rig = *state;
    rig_write(rig, WRITE_CREATE,
              test_json("{'apiVersion': 'kueue.x-k8s.io/v1beta2', 'kind': 'WorkloadPriorityClass', "
                        "'metadata': {'name': 'high'}, 'value': 10}"));
    rig_submit(rig, 0, MANY + 1);
    json_t *last = rig_get(rig, "Job", "job-200");
    tree_set_string(last, "high", "metadata", "labels", LABEL_PRIORITY_CLASS);
    rig_write(rig, WRITE_UPDATE, last);
    ask_for_cpus(rig);
    rig_connect(rig, 1);
    rig_run_until(rig, rig_has_charged, 1);
    const struct attempt_row *attempt = &first_attempt(rig)->row;
    assert_string_equal(attempt->name, "job-200");
    assert_int_equal(requests_amount(&attempt->placement.pod_sets[0].requests, "cpu"), 2000);
}

static void forgetting_a_cluster_goes_on_after_a_restart(void **state)
{
    struct rig *rig = *state;
    run_jobs(rig, MANY);
    json_t *cluster = rig_get(rig, "WorkerCluster", "a");
    tree_set_string(cluster, "true", "metadata", "annotations", ANNOTATION_FORGET);
    rig_write(rig, WRITE_UPDATE, json_incref(cluster));
    rig_write(rig, WRITE_DELETE, cluster);
    rig_write(rig, WRITE_CREATE,
              test_json("{'apiVersion': 'ferry.dev/v1', 'kind': 'WorkerCluster', "
                        "'metadata': {'name': 'a'}}"));
    rig_restart(rig);
    assert_false(rig_has_charged(rig, 0));
    rig_run_until(rig, rig_has_charged, 0);
    assert_int_equal(rig_query(rig, "SELECT count(*) FROM jobs WHERE state = 'Pending'"), MANY);
}

static void a_failed_commit_leaves_memory_as_the_store_has_it(void **state)
{
    struct rig *rig = *state;
    run_jobs(rig, 2);
    SCOPED_FREE char *id = text_copy(first_attempt(rig)->row.id);
    SCOPED_FREE char *name = text_copy(first_attempt(rig)->row.name);
    json_decref(rig_report(rig, test_json("{'attempts': [{'id': '%s', 'mirror': 'present', "
                                          "'state': 'Succeeded', 'quiet': true}]}",
                                          id)));
    rig_write(rig, WRITE_DELETE,
              rig_get(rig, "Job", text_equal(name, "job-0") ? "job-1" : "job-0"));
    rig_write(rig, WRITE_DELETE, rig_get(rig, "LocalQueue", "default"));
    rig_submit(rig, 2, 1);
    assert_true(rig_has_charged(rig, 1));
    rig_fail_commit(rig);

    assert_true(rig_has_charged(rig, 2));
    assert_null(rig_get(rig, "Job", "job-2"));
    for (const struct attempt *attempt = first_attempt(rig); attempt;
         attempt = attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", attempt->row.id)) {
        assert_int_equal(attempt->row.life.order, ORDER_RUN);
        assert_int_equal(attempt->job->row.life.state, JOB_PLACED);
    }
    report_running(rig, id);
    assert_state(rig, name, "Running");
    rig_submit(rig, 2, 1);
    rig_connect(rig, 3);
    rig_run_until(rig, rig_has_charged, 3);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, rig_set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_manifest_is_written_once),
        TEST(a_watch_sees_each_state_with_the_manifest_of_its_time),
        TEST(a_report_that_changes_nothing_writes_nothing),
        TEST(only_reports_that_differ_are_wanted),
        TEST(run_orders_that_are_held_are_not_repeated),
        TEST(a_review_goes_on_after_a_restart),
        TEST(no_job_is_placed_on_an_outdated_shape),
        TEST(forgetting_a_cluster_goes_on_after_a_restart),
        TEST(a_failed_commit_leaves_memory_as_the_store_has_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
