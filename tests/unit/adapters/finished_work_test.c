/* What a next attempt skips, and the claims that outlive an attempt. */
#include "adapters/finished_work.h"
#include "adapters/kinds/batch/index_set.h"
#include "adapters/storage.h"
#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

#define SWEEP "'completionMode':'Indexed','completions':4,'parallelism':2," JOB_TEMPLATE
#define STAGE(name, more) "{'name':'" name "'," more "'template':{'spec':{" SWEEP "}}}"
#define AFTER(name, status) "'dependsOn':[{'name':'" name "','status':'" status "'}],"
#define STAGES "'replicatedJobs':[" STAGE("a", "") "," STAGE("b", AFTER("a", "Complete")) "]"
#define POD(name, set, phase)                                                                      \
    "{'name':'train-" name "-xxxxx','podSet':'" set "','phase':'" phase "'"
#define DONE(name, set)                                                                            \
    POD(name, set, "Succeeded") ",'containers':['c'],'runs':{'c':{'exitCode':0}}}"
#define WHOLE "{'completions':4,'succeeded':4,'completedIndexes':'0-3'}"
#define FIRST "{'completions':4,'succeeded':1,'completedIndexes':'0'}"

static json_t *mirror_of(const char *kind, const char *spec)
{
    json_auto_t *job = fixture_valid(kind, spec);
    return fixture_mirror(job, NULL, "{}");
}

static void check_gathered(const json_t *mirror, const char *known, const char *status,
                           const char *pods, const char *expected)
{
    json_auto_t *input = test_json("[%s,%s,[%s]]", known, status, pods);
    SCOPED(pod_list_release) struct pod_list list = pod_list_decode(json_array_get(input, 2));
    json_auto_t *work = finished_work_gather(adapter_of(mirror), mirror, json_array_get(input, 0),
                                             json_array_get(input, 1), &list);
    assert_json(work, expected);
}

static void check_skipped(json_t *mirror, const char *known, const char *expected)
{
    json_auto_t *work = test_json("%s", known);
    finished_work_skip(adapter_of(mirror), mirror, work);
    json_auto_t *skipped = finished_work_of_mirror(mirror);
    assert_json(skipped ? skipped : json_null(), expected);
}

static void index_sets_merge_and_ignore_nonsense(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"7,0-2,3,9-11,8", "0-3,7-11"},       {"5-1,4", "4"},   {"1,x,2", "1"},
        {"98-99999999999999999999", "98-99"}, {"100,2,2", "2"}, {"-1", NULL}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        SCOPED(index_set_release) struct index_set set = {0};
        index_set_add_text(&set, cases[index][0], 100);
        SCOPED_FREE char *text = index_set_format(&set);
        assert_true(text_equal(text, cases[index][1]));
    }
}

static void a_job_counts_its_status_and_pods_that_ended_by_themselves(void **state)
{
    (void)state;
    json_auto_t *mirror = mirror_of("Job", "{" SWEEP "}");
    check_gathered(mirror, "{'train':" FIRST "}", "{'completedIndexes':'3'}", DONE("1", "main"),
                   "{'train':{'completions':4,'succeeded':3,'completedIndexes':'0-1,3'}}");
    check_gathered(
        mirror, "{}", "{}",
        POD("1", "main",
            "Succeeded") ",'containers':['c'],'runs':{'c':{'exitCode':0}},'terminating':true}",
        "{}");
    check_gathered(mirror, "{}", "{}", POD("1", "main", "Succeeded") "}", "{}");
}

static void a_work_queue_and_a_resized_job_skip_nothing(void **state)
{
    (void)state;
    json_auto_t *queue = mirror_of("Job", "{'parallelism':2," JOB_TEMPLATE "}");
    check_gathered(queue, "{}", "{'succeeded':1}", "", "{}");
    json_auto_t *counted = mirror_of("Job", "{'completions':5," JOB_TEMPLATE "}");
    check_gathered(counted, "{}", "{'succeeded':2}", "",
                   "{'train':{'completions':5,'succeeded':2}}");
    check_skipped(counted, "{'train':" FIRST "}", "null");
}

static void a_job_set_keeps_whole_stages_and_parts_until_it_restarts(void **state)
{
    (void)state;
    json_auto_t *mirror = mirror_of("JobSet", "{" STAGES "}");
    const char *work = "{'train-a-0':" WHOLE ",'train-b-0':" FIRST "}";
    check_gathered(mirror, "{}", "{'replicatedJobsStatus':[{'name':'a','succeeded':1}]}",
                   DONE("b-0-0", "b"), work);
    check_gathered(mirror, work, "{}", POD("b-0-1", "b", "Running") "}", work);
    check_gathered(mirror, work, "{}", POD("a-0-1", "a", "Pending") "}", "{}");
    check_gathered(mirror, work, "{}", POD("b-0-0", "b", "Running") "}", "{'train-a-0':" WHOLE "}");
    json_auto_t *restarted = test_json("{'restarts':1}");
    assert_true(finished_work_was_undone(adapter_of(mirror), NULL, restarted));
    assert_false(finished_work_was_undone(adapter_of(mirror), restarted, restarted));
    json_auto_t *stale = test_json("{'restarts':1,'replicatedJobsStatus':"
                                   "[{'name':'a','succeeded':1},{'name':'b','failed':1}]}");
    assert_true(finished_work_was_undone(adapter_of(mirror), stale, stale));
    check_gathered(mirror, "{}", "{'restarts':1}", DONE("b-0-0", "b"), "{}");
    check_skipped(mirror, work, work);
    check_skipped(mirror, "{'train-a-0':" FIRST ",'train-b-0':" FIRST "}",
                  "{'train-a-0':" FIRST "}");
}

static void a_stage_without_indexes_is_not_finished_while_it_runs_again(void **state)
{
    (void)state;
    json_auto_t *mirror =
        mirror_of("JobSet", "{'replicatedJobs':[{'name':'a','template':{'spec':{"
                            "'completionMode':'NonIndexed'," JOB_TEMPLATE "}}}]}");
    const char *work = "{'train-a-0':{'completions':1,'succeeded':1}}";
    check_gathered(mirror, "{}", "{'replicatedJobsStatus':[{'name':'a','succeeded':1}]}", "", work);
    check_gathered(mirror, work, "{}", POD("a-0", "a", "Running") "}", "{}");
}

static void a_train_job_skips_its_initializer_but_no_single_rank(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("TrainJob");
    json_auto_t *runtimes = fixture_runtimes(true);
    json_auto_t *mirror = fixture_mirror(job, runtimes, "{}");
    json_auto_t *pods = test_json("[" DONE("data-0-0", "data") "," DONE("node-0-1", "node") "]");
    SCOPED(pod_list_release) struct pod_list list = pod_list_decode(pods);
    json_auto_t *work = finished_work_gather(adapter_of(job), mirror, NULL, NULL, &list);
    assert_int_equal(json_object_size(work), 2);
    check_gathered(mirror, "{}", "{'jobsStatus':[{'name':'node','succeeded':1}]}", "", "{}");
    assert_int_equal(finished_work_skip(adapter_of(job), mirror, work), 1);
    json_auto_t *skipped = finished_work_of_mirror(mirror);
    assert_non_null(tree_get(skipped, "train-data-0"));
}

static void own_claims_leave_the_mirror_as_ordinary_ones(void **state)
{
    (void)state;
    json_auto_t *mirror = mirror_of(
        "JobSet", "{" STAGES ",'volumeClaimPolicies':[{'templates':[{'metadata':{'name':'out'}}]},"
                  "{'templates':[{'metadata':{'name':'kept'}}],"
                  "'retentionPolicy':{'whenDeleted':'Retain'}}]}");
    const struct adapter *adapter = adapter_of(mirror);
    const json_t *stages = tree_get(mirror, "spec", "replicatedJobs");
    tree_set(fixture_container(json_array_get(stages, 0), "template.spec.template"),
             test_json("[{'name':'out','mountPath':'/out'}]"), "volumeMounts");
    json_auto_t *names = storage_name_passing_claims(adapter, mirror);
    assert_json(names, "['out-train']");
    assert_true(storage_is_used(adapter, mirror));

    json_auto_t *claims = storage_take_claims(adapter, mirror);
    assert_int_equal(json_array_size(claims), 2);
    assert_null(tree_get(mirror, "spec", "volumeClaimPolicies"));
    const char *volumes = "template.spec.template.spec.volumes";
    assert_json(path_get(json_array_get(stages, 0), volumes),
                "[{'name':'out','persistentVolumeClaim':{'claimName':'out-train'}}]");
    assert_null(path_get(json_array_get(stages, 1), volumes));
    assert_true(storage_is_used(adapter, mirror));
    json_auto_t *plain = mirror_of("JobSet", "{" STAGES "}");
    assert_false(storage_is_used(adapter, plain));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(index_sets_merge_and_ignore_nonsense),
        cmocka_unit_test(a_job_counts_its_status_and_pods_that_ended_by_themselves),
        cmocka_unit_test(a_work_queue_and_a_resized_job_skip_nothing),
        cmocka_unit_test(a_job_set_keeps_whole_stages_and_parts_until_it_restarts),
        cmocka_unit_test(a_stage_without_indexes_is_not_finished_while_it_runs_again),
        cmocka_unit_test(a_train_job_skips_its_initializer_but_no_single_rank),
        cmocka_unit_test(own_claims_leave_the_mirror_as_ordinary_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
