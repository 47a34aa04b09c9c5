#include "tests/unit/support.h"

#include <math.h>

#include "common/base/text.h"
#include "manager/store/job_usage_table.h"
#include "manager/store/sql.h"
#include "manager/views/job_usage.h"
#include "manager/views/usage_query.h"
#include "tests/unit/manager/core/rig.h"

enum {
    PODS = 3,   /* of each job, with a core each */
    MANY = 1030 /* more than one step counts */
};

static const struct statement_query everything = {.by = "queue", .until = CLOCK_NEVER};

/* So that no span is empty. */
static void let_time_pass(void)
{
    for (int64_t start = clock_steady(); clock_steady() < start + 3;)
        continue;
}

static json_t *make_job(int number)
{
    return test_json("{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {'name': 'job-%d'}, "
                     "'spec': {'parallelism': %d, 'completions': %d, 'template': {'spec': "
                     "{'restartPolicy': 'Never', 'containers': [{'name': 'main', 'image': 'image', "
                     "'resources': {'requests': {'cpu': '1'}}}]}}}}",
                     number, PODS, PODS);
}

static void place_jobs(struct rig *rig, int count)
{
    for (int number = 0; number < count; number++)
        rig_write(rig, WRITE_CREATE, make_job(number));
    rig_connect(rig, PODS * count);
    rig_run_until(rig, rig_has_charged, count);
    let_time_pass();
}

static const struct attempt_row *first_attempt(struct rig *rig)
{
    return &attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", "")->row;
}

static void delete_first(struct rig *rig)
{
    rig_write(rig, WRITE_DELETE,
              test_json("{'kind': 'Job', 'metadata': {'name': '%s'}}", first_attempt(rig)->name));
    rig_commit(rig);
}

/* Of the first attempt, which is being stopped. */
static void report_pods_left(struct rig *rig, int count)
{
    json_t *pods = json_array();
    for (int number = 0; number < count; number++)
        json_array_append_new(pods, test_json("{'name': 'p%d', 'podSet': 'main', 'node': 'n', "
                                              "'phase': 'Running', 'terminating': true}",
                                              number));
    json_t *report = test_json("{'attempts': [{'id': '%s', 'mirror': 'present', 'state': "
                               "'Running', 'noMorePods': true, 'quiet': %s}]}",
                               first_attempt(rig)->id, count ? "false" : "true");
    tree_set(json_array_get(tree_get(report, "attempts"), 0), pods, "pods");
    let_time_pass();
    json_decref(rig_report(rig, report));
}

static int64_t core_milliseconds(const json_t *item)
{
    return llround(json_number_value(tree_get(item, "cpuHours")) * CLOCK_HOUR);
}

static int64_t finish_query(struct rig *rig, struct usage_query *query)
{
    int more = 1;
    while (more > 0)
        more = usage_query_step(query, &rig->error);
    assert_succeeds(more, &rig->error);
    json_auto_t *reply = usage_query_describe(query);
    usage_query_destroy(query);
    return core_milliseconds(tree_get(reply, "total"));
}

/* New reference. */
static json_t *read_page(struct rig *rig, int64_t before, int64_t limit, int *steps)
{
    struct job_usage_page *page =
        job_usage_page_create(rig->core->jobs, &everything, before, limit, &rig->error);
    int more = 1;
    for (*steps = 0; more > 0; ++*steps)
        more = job_usage_page_step(page, &rig->error);
    assert_succeeds(more, &rig->error);
    json_t *reply = job_usage_page_describe(page);
    job_usage_page_destroy(page);
    return reply;
}

static void each_span_counts_once_through_a_rollback_and_a_restart(void **state)
{
    struct rig *rig = *state;
    place_jobs(rig, 1);
    int64_t placed = first_attempt(rig)->life.placed_at;
    delete_first(rig);
    report_pods_left(rig, 2);
    rig_fail_commit(rig);
    assert_true(first_attempt(rig)->charged_since <= placed);

    report_pods_left(rig, 2);
    int64_t two_since = first_attempt(rig)->charged_since;
    assert_true(two_since > placed);
    rig_restart(rig);
    rig_connect(rig, PODS);
    report_pods_left(rig, 1);
    int64_t one_since = first_attempt(rig)->charged_since;
    assert_int_equal(job_usage_table_prune(rig->store, INT64_MAX - 1, &rig->error), 0);
    report_pods_left(rig, 0);
    int64_t ended = first_attempt(rig)->life.ended_at;
    rig_restart(rig);

    int64_t expected = 3 * (two_since - placed) + 2 * (one_since - two_since) + ended - one_since;
    assert_int_equal(
        finish_query(rig, usage_query_create(rig->core->jobs, &everything, &rig->error)), expected);
    int steps = 0;
    json_auto_t *page = read_page(rig, INT64_MAX, 10, &steps);
    const json_t *job = json_array_get(tree_get(page, "items"), 0);
    assert_string_equal(tree_string(job, "state"), "Deleted");
    assert_int_equal(core_milliseconds(job), expected);
    assert_int_equal(rig_query(rig, "SELECT starting + running + lost FROM job_usage"),
                     ended - placed);

    assert_int_equal(job_usage_table_prune(rig->store, ended, &rig->error), 0);
    assert_int_equal(job_usage_table_prune(rig->store, ended + 1, &rig->error), 1);
    assert_int_equal(rig_query(rig, "SELECT count(*) FROM job_usage"), 0);
    rig_commit(rig);
}

static void check_that_a_recharge_between_steps_is_not_missed(struct rig *rig)
{
    delete_first(rig);
    struct usage_query *query = usage_query_create(rig->core->jobs, &everything, &rig->error);
    int64_t before = clock_steady();
    assert_int_equal(usage_query_step(query, &rig->error), 1);
    int64_t after = clock_steady();
    report_pods_left(rig, 1);
    assert_true(first_attempt(rig)->charged_since > after);
    /* Every job counts in full up to one and the same instant. */
    int64_t ends =
        finish_query(rig, query) + PODS * rig_query(rig, "SELECT sum(placed_at) FROM attempts");
    assert_int_equal(ends % ((int64_t)PODS * MANY), 0);
    assert_in_range(ends / PODS / MANY, before, after);
    rig_commit(rig);
}

static void check_that_pages_go_in_steps_and_miss_no_job(struct rig *rig)
{
    json_auto_t *seen = json_object();
    size_t count = 0;
    int64_t before = INT64_MAX;
    for (bool more = true; more;) {
        int steps = 0;
        json_auto_t *page = read_page(rig, before, 500, &steps);
        more = text_to_integer(tree_string(page, "metadata", "continue"), &before);
        assert_true(steps > 1 || !more);
        count += json_array_size(tree_get(page, "items"));
        TREE_EACH_ITEM (item, tree_get(page, "items"))
            tree_set(seen, json_true(), tree_string(item, "job"));
    }
    assert_int_equal(count, MANY);
    assert_int_equal(json_object_size(seen), MANY);
}

static void many_jobs_are_counted_exactly_in_steps(void **state)
{
    place_jobs(*state, MANY);
    check_that_a_recharge_between_steps_is_not_missed(*state);
    check_that_pages_go_in_steps_and_miss_no_job(*state);
}

static void a_shape_is_kept_once_and_for_as_long_as_a_jobs_usage_is(void **state)
{
    struct rig *rig = *state;
    place_jobs(rig, 2);
    for (int left = 1; left >= 0; left--) {
        assert_int_equal(rig_query(rig, "SELECT count(*) FROM usage_shapes"), 1);
        rig_write(rig, WRITE_DELETE,
                  test_json("{'kind': 'Job', 'metadata': {'name': 'job-%d'}}", left));
        rig_commit(rig);
        assert_succeeds(
            sql_write(rig->store, "UPDATE job_usage SET attempt = NULL", NULL, &rig->error),
            &rig->error);
        assert_int_equal(job_usage_table_prune(rig->store, INT64_MAX - 1, &rig->error), 1);
        assert_int_equal(rig_query(rig, "SELECT count(*) FROM job_usage"), left);
    }
    assert_int_equal(rig_query(rig, "SELECT count(*) FROM usage_shapes"), 0);
    rig_commit(rig);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, rig_set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_span_counts_once_through_a_rollback_and_a_restart),
        TEST(many_jobs_are_counted_exactly_in_steps),
        TEST(a_shape_is_kept_once_and_for_as_long_as_a_jobs_usage_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
