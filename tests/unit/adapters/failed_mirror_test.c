/* A mirror that fails while its job goes on, as when a node is to blame. */
#include <string.h>

#include "adapters/finished_work.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

#define CONDITION(type) "{'type':'" type "','status':'True','reason':'Broke','message':'m'}"
#define ENDED "'2026-01-01T01:00:00Z'"

/* What each kind's operator writes besides the parts that Ferry reads. */
static const char *const endings[][2] = {
    {"Job",
     "{'failedIndexes':'1','conditions':[" CONDITION("FailureTarget") "," CONDITION("Failed") "]}"},
    {"RayJob", "{'endTime':" ENDED ",'rayJobInfo':{'endTime':" ENDED "}}"},
    {"Flock",
     "{'completionTime':" ENDED ",'conditions':[" CONDITION("Failed") "," CONDITION("Lost") "]}"},
};

static void check_shows_no_end(const json_t *origin)
{
    SCOPED_FREE char *text = tree_dump(tree_get(origin, "status"));
    for (const char *const *mark = TREE_PATH("Failed", "FAILED", "FailureTarget", "failedIndexes",
                                             "completionTime", "endTime", "terminalState", "Lost");
         *mark; mark++)
        if (strstr(text, *mark))
            fail_msg("%s is in the %s's status %s", *mark, tree_string(origin, "kind"), text);
}

static void check_kind(const struct adapter *adapter, const json_t *related)
{
    const char *kind = adapter_kind(adapter)->kind;
    json_auto_t *job = fixture_sample(kind);
    json_auto_t *mirror = fixture_mirror(job, related, "{}");
    json_auto_t *running = adapter_simulate_status(adapter, mirror, JOB_RUNNING, 0, CLOCK_HOUR);
    json_auto_t *failed = adapter_simulate_status(adapter, mirror, JOB_FAILED, 0, CLOCK_HOUR);
    json_auto_t *succeeded = adapter_simulate_status(adapter, mirror, JOB_SUCCEEDED, 0, CLOCK_HOUR);
    for (size_t index = 0; index < COUNT_OF(endings); index++)
        if (text_equal(endings[index][0], kind))
            json_object_update_new(failed, test_json("%s", endings[index][1]));
    const struct adapter_view life[] = {
        {JOB_PLACED, .remote = failed},
        {JOB_RUNNING, .remote = running},
        {JOB_RUNNING, .remote = failed},
        {JOB_STOPPING, .remote = failed},
        {JOB_STOPPING, failed, .reason = "NodeFailure", .message = "node n1 was lost"},
        {JOB_PENDING, .remote = failed},
        {.state = JOB_PLACED},
        {JOB_RUNNING, .remote = running},
    };
    for (size_t index = 0; index < COUNT_OF(life); index++) {
        fixture_translate(job, life[index]);
        check_shows_no_end(job);
    }
    json_auto_t *given_up = json_deep_copy(job);
    fixture_translate(given_up, life[3]);
    fixture_translate(given_up, (struct adapter_view){JOB_FAILED, .remote = failed});
    assert_int_equal(adapter_observe(adapter, given_up).state, JOB_FAILED);
    fixture_translate(job, (struct adapter_view){JOB_SUCCEEDED, .remote = succeeded});
    assert_int_equal(adapter_observe(adapter, job).state, JOB_SUCCEEDED);
}

static void no_kind_shows_the_failure_until_the_job_has_failed(void **state)
{
    (void)state;
    json_auto_t *definition = fixture_definition();
    struct error error;
    assert_non_null(adapter_register(definition, &error));
    json_auto_t *related = fixture_runtimes(false);
    for (size_t index = 0; index < adapter_count(); index++)
        if (adapter_ends(adapter_at(index)))
            check_kind(adapter_at(index), related);
}

#define INDEXED                                                                                    \
    "{'parallelism':4,'completions':4,'completionMode':'Indexed','backoffLimitPerIndex':"          \
    "0," JOB_TEMPLATE "}"

static void failed_indexes_show_only_while_they_stand(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid("Job", INDEXED);
    json_auto_t *partly = test_json("{'active':2,'failed':1,'failedIndexes':'1'}");
    fixture_translate(job, (struct adapter_view){JOB_RUNNING, .remote = partly});
    assert_json(path_get(job, "status.failedIndexes"), "'1'");
    json_auto_t *failed = json_deep_copy(job);
    fixture_translate(failed, (struct adapter_view){JOB_FAILED, .remote = partly});
    assert_json(path_get(failed, "status.failedIndexes"), "'1'");
    fixture_translate(job, (struct adapter_view){.state = JOB_PENDING});
    assert_null(path_get(job, "status.failedIndexes"));
    /* An API server does not let this fall. */
    assert_json(path_get(job, "status.failed"), "1");
}

static void check_carried(const json_t *job, const char *status_text, const char *expected)
{
    const struct adapter *adapter = adapter_of(job);
    json_auto_t *status = test_json("%s", status_text);
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    const struct pod_list pods = {0};
    assert_true(finished_work_may_show(adapter, status, &pods));
    assert_false(finished_work_was_undone(adapter, status, status));
    json_auto_t *work = finished_work_gather(adapter, mirror, NULL, status, &pods);
    finished_work_skip(adapter, mirror, work);
    json_auto_t *skipped = finished_work_of_mirror(mirror);
    assert_json(skipped, expected);
}

static void finished_work_is_kept_and_failed_work_is_run_again(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid("Job", INDEXED);
    check_carried(job,
                  "{'succeeded':2,'failed':2,'completedIndexes':'0,2','failedIndexes':'1,3',"
                  "'conditions':[" CONDITION("Failed") "]}",
                  "{'train':{'completions':4,'succeeded':2,'completedIndexes':'0,2'}}");
    json_auto_t *job_set =
        fixture_valid("JobSet", "{'failurePolicy':{'maxRestarts':1},'replicatedJobs':[{'name':'a','"
                                "template':{'spec':{" JOB_TEMPLATE
                                "}}},{'name':'b','template':{'spec':{" JOB_TEMPLATE "}}}]}");
    check_carried(job_set,
                  "{'restarts':1,'conditions':[" CONDITION(
                      "Failed") "],"
                                "'replicatedJobsStatus':[{'name':'a','succeeded':1},{'name':'b','"
                                "failed':1}]}",
                  "{'train-a-0':{'completions':1,'succeeded':1,'completedIndexes':'0'}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_kind_shows_the_failure_until_the_job_has_failed),
        cmocka_unit_test(failed_indexes_show_only_while_they_stand),
        cmocka_unit_test(finished_work_is_kept_and_failed_work_is_run_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
