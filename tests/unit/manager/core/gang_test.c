/* When a set is short although it has its minimum, and when it is whole without. */
#include "tests/unit/support.h"

#include "manager/jobs/gang.h"

#define POD(name, rest) "{'name': '" name "', 'podSet': 'main', 'node': 'n', " rest "}"
#define RUNS(name) POD(name, "'phase': 'Running'")
#define DONE(name) POD(name, "'phase': 'Succeeded'")
#define ENDS(name) POD(name, "'phase': 'Running', 'terminating': true")
#define OBEYED(name) POD(name, "'phase': 'Succeeded', 'terminating': true")
#define EVICTED(name) POD(name, "'phase': 'Failed', 'terminating': true, 'disrupted': true")
#define STRANDED(name) POD(name, "'phase': 'Running', 'nodeProblem': 'NodeNotReady'")
#define LEFT_OVER(name)                                                                            \
    POD(name, "'phase': 'Running', 'nodeProblem': 'NodeNotReady', 'terminating': true")
#define WAITS(name) "{'name': '" name "', 'podSet': 'main', 'phase': 'Pending'}"

#define PAIR "'count': 2"
#define ELASTIC "'count': 3, 'minCount': 1, 'essentialPod': 'host'"

static void row_release(struct attempt_row *row)
{
    placement_release(&row->placement);
    pod_list_release(&row->pods);
}

static struct attempt_row row_of(const char *set, const char *pods)
{
    json_auto_t *placement = test_json("{'podSets': [{'name': 'main', %s}]}", set);
    json_auto_t *list = test_json("[%s]", pods);
    return (struct attempt_row){.placement = placement_decode(placement),
                                .pods = pod_list_decode(list),
                                .life = {.order = ORDER_RUN,
                                         .progress = JOB_RUNNING,
                                         .start_deadline = CLOCK_NEVER,
                                         .short_since = CLOCK_NEVER}};
}

static bool is_row_short(const struct attempt_row *row)
{
    static const struct cluster_facts cluster = {.recovery_timeout = CLOCK_MINUTE};
    SCOPED(pod_tally_release) struct pod_tally tally = pod_tally_of(row);
    return gang_judge(row, &tally, &cluster).state == GANG_SHORT;
}

static bool is_short(const char *set, const char *pods)
{
    SCOPED(row_release) struct attempt_row row = row_of(set, pods);
    return is_row_short(&row);
}

static void a_set_that_has_done_its_work_does_not_miss_a_stranded_pod(void **state)
{
    (void)state;
    assert_false(is_short(PAIR, DONE("a") "," LEFT_OVER("b") "," DONE("c")));
    assert_true(is_short(PAIR, DONE("a") "," LEFT_OVER("b")));
    assert_true(is_short(PAIR, DONE("a") "," LEFT_OVER("b") "," OBEYED("c")));
    assert_true(is_short(PAIR, DONE("a") "," STRANDED("b") "," DONE("c")));
    assert_true(is_short(PAIR, DONE("a") "," LEFT_OVER("b") "," DONE("c") "," WAITS("d")));

    SCOPED(row_release) struct attempt_row row = row_of(PAIR, LEFT_OVER("b") "," DONE("c"));
    row.placement.skipped_pods = 1;
    assert_false(is_row_short(&row));
}

static void pods_that_a_success_policy_ends_are_not_missing(void **state)
{
    (void)state;
    assert_false(is_short(PAIR, DONE("a") "," ENDS("b")));
    assert_true(is_short(PAIR, RUNS("a") "," ENDS("b")));
    assert_true(is_short(PAIR, DONE("a") "," ENDS("b") "," WAITS("c")));
}

static void a_set_is_short_without_its_essential_pod(void **state)
{
    (void)state;
    assert_false(is_short(ELASTIC, RUNS("host") "," STRANDED("a") "," WAITS("b")));
    assert_false(is_short(ELASTIC, DONE("host") "," RUNS("a")));
    assert_true(is_short(ELASTIC, STRANDED("host") "," RUNS("a")));
    assert_true(is_short(ELASTIC, ENDS("host") "," RUNS("a")));
    assert_true(is_short(ELASTIC, EVICTED("host") "," RUNS("a")));

    SCOPED(row_release)
    struct attempt_row row = row_of(ELASTIC, STRANDED("a") "," RUNS("b") "," WAITS("host"));
    assert_true(is_row_short(&row));
    SCOPED_FREE char *missing = gang_describe_missing(&row);
    assert_string_equal(missing, "pod host, which the others cannot work without, has no node");
    /* The start timeout is the clock while the gang forms. */
    row.life.start_deadline = 1;
    assert_false(is_row_short(&row));
}

static void the_clock_runs_on_until_a_lost_essential_pod_is_replaced(void **state)
{
    (void)state;
    SCOPED(row_release) struct attempt_row row = row_of(ELASTIC, RUNS("a"));
    assert_false(is_row_short(&row));
    struct pod_failure incident = {.infrastructure = true};
    row.incident = &incident;
    row.life.short_since = row.incident_at = 1;
    assert_true(is_row_short(&row));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_that_has_done_its_work_does_not_miss_a_stranded_pod),
        cmocka_unit_test(pods_that_a_success_policy_ends_are_not_missing),
        cmocka_unit_test(a_set_is_short_without_its_essential_pod),
        cmocka_unit_test(the_clock_runs_on_until_a_lost_essential_pod_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
