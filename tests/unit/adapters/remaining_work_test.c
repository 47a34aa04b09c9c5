/* When a job's pods are needed: by its stages, and by the work that it has left. */
#include "adapters/remaining_work.h"

#include "adapters/finished_work.h"
#include "adapters/placement_notes.h"
#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

#define STAGE(name, more) "{'name':'" name "','template':{'spec':{" JOB_TEMPLATE "}}" more "}"
#define ON(name, status) "{'name':'" name "','status':'" status "'}"
#define AFTER(name) ",'dependsOn':[" ON(name, "Complete") "]"
#define BESIDE(name) ",'dependsOn':[" ON(name, "Ready") "]"
#define UNBOUNDED INT64_MAX

static json_t *job_set_of(const char *stages, const char *more)
{
    SCOPED_FREE char *spec = text_format("{'replicatedJobs':[%s]%s}", stages, more);
    return fixture_valid("JobSet", spec);
}

static void check_stages(const json_t *job, const json_t *related, const char *expected)
{
    json_auto_t *demand = fixture_demand(job, related);
    SCOPED(buffer_release) struct buffer text = {0};
    TREE_EACH_ITEM (set, tree_get(demand, "podSets"))
        buffer_format(&text, "%s%d-%d", set_index ? " " : "", stage_span_read(set).first,
                      stage_span_read(set).last);
    assert_string_equal(buffer_text(&text), expected);
}

static void a_stage_ends_before_those_that_wait_for_its_end(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {STAGE("a", "") "," STAGE("b", ""), "0-0 0-0"},
        {STAGE("a", "") "," STAGE("b", BESIDE("a")), "0-0 0-0"},
        {STAGE("a", "") "," STAGE("b", AFTER("a")) "," STAGE("c", AFTER("b")), "0-0 1-1 2-2"},
        {STAGE("a", "") "," STAGE("b", AFTER("a")) "," STAGE("c", BESIDE("b")), "0-0 1-1 1-1"},
        {STAGE("a", "") "," STAGE("b", AFTER("a")) "," STAGE("c", ""), "0-0 1-1 0-1"},
        {STAGE("a", "") "," STAGE("b", BESIDE("a")) "," STAGE("c", AFTER("b")), "0-1 0-0 1-1"},
        /* `b` counts as complete at once, so `c` does not wait for `a`. */
        {STAGE("a", "") "," STAGE("b", ",'replicas':0" AFTER("a")) "," STAGE("c", AFTER("b")),
         "0-0 1-1 0-1"},
        {STAGE("a", "") "," STAGE("b", "") "," STAGE("c", AFTER("a")) "," STAGE(
             "d", ",'dependsOn':[" ON("a", "Complete") "," ON("b", "Complete") "]"),
         "0-0 0-1 1-2 2-2"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *job = job_set_of(cases[index][0], "");
        check_stages(job, NULL, cases[index][1]);
    }
    json_auto_t *related = fixture_runtimes(true);
    json_auto_t *train_job = fixture_sample("TrainJob");
    check_stages(train_job, related, "0-0 1-1");
}

enum {
    SETS = 4
};

/* Both are powers of 3: of the ways in which a set waits for another, and of a set's phases. */
enum {
    GRAPHS = 729,
    MOMENTS = 81
};

static int digit(int number, int place)
{
    while (place-- > 0)
        number /= 3;
    return number % 3;
}

/* 0 if it does not, 1 for Ready and 2 for Complete: the phase that the earlier set must reach. */
static int waits_for(int graph, int later, int earlier)
{
    return digit(graph, later * (later - 1) / 2 + earlier);
}

static json_t *job_set_of_graph(int graph)
{
    SCOPED(buffer_release) struct buffer stages = {0};
    for (int set = 0; set < SETS; set++) {
        SCOPED(buffer_release) struct buffer waits = {0};
        for (int earlier = 0; earlier < set; earlier++)
            if (waits_for(graph, set, earlier))
                buffer_format(&waits, "%s" ON("s%d", "%s"), waits.length ? "," : "", earlier,
                              waits_for(graph, set, earlier) == 1 ? "Ready" : "Complete");
        buffer_format(&stages, "%s" STAGE("s%d", ",'dependsOn':[%s]"), set ? "," : "", set,
                      buffer_text(&waits));
    }
    return job_set_of(buffer_text(&stages), "");
}

/* At a moment, each set is waiting (0), running (1) or complete (2). */
static bool can_happen(int graph, int moment)
{
    for (int set = 0; set < SETS; set++)
        for (int earlier = 0; earlier < set; earlier++)
            if (digit(moment, set) > 0 && digit(moment, earlier) < waits_for(graph, set, earlier))
                return false;
    return true;
}

static void sets_that_can_run_at_once_always_share_a_stage(void **state)
{
    (void)state;
    for (int graph = 0; graph < GRAPHS; graph++) {
        json_auto_t *job = job_set_of_graph(graph);
        json_auto_t *demand = fixture_demand(job, NULL);
        for (int moment = 0; moment < MOMENTS; moment++) {
            uint64_t shared = UINT64_MAX;
            TREE_EACH_ITEM (set, tree_get(demand, "podSets")) {
                struct stage_span span = stage_span_read(set);
                if (digit(moment, (int)set_index) == 1)
                    shared &= (UINT64_C(2) << span.last) - (UINT64_C(1) << span.first);
            }
            assert_true(shared != 0 || !can_happen(graph, moment));
        }
    }
}

/* Drops `job`. `skipped` is the work of earlier attempts, or NULL. */
static int64_t wanted_after(json_t *job, const char *skipped, const char *set, const char *status)
{
    json_auto_t *origin = job;
    const struct adapter *adapter = adapter_of(origin);
    json_auto_t *related = fixture_runtimes(true);
    json_auto_t *demand = fixture_demand(origin, related);
    SCOPED(placement_release) struct placement placement = placement_decode(demand);
    json_auto_t *mirror = fixture_mirror(origin, related, "{}");
    json_auto_t *work = skipped ? test_json("%s", skipped) : NULL;
    if (work)
        assert_true(finished_work_skip(adapter, mirror, work) > 0);
    adapter_add_placement_notes(adapter, mirror, &placement);
    json_auto_t *stored = placement_encode(&placement);
    SCOPED(placement_release) struct placement restored = placement_decode(stored);
    json_auto_t *parsed = status ? test_json("%s", status) : NULL;
    return adapter_pods_wanted(adapter, parsed, placement_find_pod_set(&restored, set));
}

static int64_t job_wants(const char *spec, const char *status)
{
    return wanted_after(fixture_valid("Job", spec), NULL, "main", status);
}

static void a_job_wants_no_more_pods_than_it_has_work_for(void **state)
{
    (void)state;
    const char *indexed =
        "{'parallelism':4,'completions':10,'completionMode':'Indexed'," JOB_TEMPLATE "}";
    assert_int_equal(job_wants(indexed, NULL), 10);
    assert_int_equal(job_wants(indexed, "{'succeeded':7,'failed':3}"), 3);
    assert_int_equal(job_wants(indexed, "{'succeeded':5,'failedIndexes':'1,8-9'}"), 2);
    assert_int_equal(job_wants(indexed, "{'succeeded':99}"), 0);
    assert_int_equal(job_wants(indexed, "{'succeeded':-5,'failedIndexes':7}"), 10);
    assert_int_equal(
        job_wants("{'parallelism':4,'completions':6," JOB_TEMPLATE "}", "{'succeeded':5}"), 1);

    const char *queue = "{'parallelism':4," JOB_TEMPLATE "}";
    assert_int_equal(job_wants(queue, "{'active':1,'failed':3}"), UNBOUNDED);
    assert_int_equal(job_wants(queue, "{'active':2,'succeeded':1}"), 2);

    /* Only the status shows whether the worker did skip the work. */
    const char *skipped = "{'train':{'completions':10,'succeeded':8,'completedIndexes':'0-7'}}";
    assert_int_equal(wanted_after(fixture_valid("Job", indexed), skipped, "main", "{}"), 10);
    assert_int_equal(
        wanted_after(fixture_valid("Job", indexed), skipped, "main", "{'succeeded':8}"), 2);
}

static int64_t stage_wants(const char *policy, const char *set)
{
    const char *stages =
        "{'name':'a','replicas':3,'template':{'spec':{'parallelism':2," JOB_TEMPLATE
        "}}}," STAGE("b", "") "," STAGE("c", AFTER("a"));
    return wanted_after(
        job_set_of(stages, policy), NULL, set,
        "{'replicatedJobsStatus':[{'name':'a','succeeded':2},{'name':'b','succeeded':1}]}");
}

static void a_finished_child_job_is_given_up_unless_it_could_be_restarted(void **state)
{
    (void)state;
    assert_int_equal(stage_wants("", "a"), 2);
    assert_int_equal(stage_wants("", "b"), 0);
    assert_int_equal(stage_wants("", "c"), 1);
    assert_int_equal(stage_wants(",'failurePolicy':{'rules':[{'action':'RestartJobSet'}]}", "b"),
                     0);
    assert_int_equal(stage_wants(",'failurePolicy':{'maxRestarts':1}", "b"), UNBOUNDED);
    assert_int_equal(
        stage_wants(",'failurePolicy':{'rules':[{'action':'RestartJobSetAndIgnoreMaxRestarts'}]}",
                    "b"),
        UNBOUNDED);

    /* Worked out from the pods, a status could say this of nodes that are not all made yet. */
    const char *done =
        "{'jobsStatus':[{'name':'data','succeeded':1},{'name':'node','succeeded':1}]}";
    assert_int_equal(wanted_after(fixture_sample("TrainJob"), NULL, "data", done), 0);
    assert_int_equal(wanted_after(fixture_sample("TrainJob"), NULL, "node", done), UNBOUNDED);
    assert_int_equal(wanted_after(fixture_sample("PyTorchJob"), NULL, "worker",
                                  "{'replicaStatuses':{'Worker':{'succeeded':2}}}"),
                     UNBOUNDED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stage_ends_before_those_that_wait_for_its_end),
        cmocka_unit_test(sets_that_can_run_at_once_always_share_a_stage),
        cmocka_unit_test(a_job_wants_no_more_pods_than_it_has_work_for),
        cmocka_unit_test(a_finished_child_job_is_given_up_unless_it_could_be_restarted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
