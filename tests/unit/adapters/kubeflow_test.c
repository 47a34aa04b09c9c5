#include "tests/unit/adapters/fixtures.h"

#include "common/base/text.h"

#define MASTER ROLE("Master", 1, "pytorch")
#define WORKERS ROLE("Worker", 4, "pytorch")
#define BOTH "'pytorchReplicaSpecs':{" MASTER "," WORKERS "}"
#define ONLY_WORKERS "'pytorchReplicaSpecs':{" WORKERS "}"
#define GANG(count) "'runPolicy':{'schedulingPolicy':{'minAvailable':" #count "}},"

static void invalid_jobs_are_refused_by_field(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'pytorchReplicaSpec':{}}", "is \"pytorchReplicaSpec\" a misspelling"},
        {"{'pytorchReplicaSpecs':{}}", "at least one role"},
        {"{'pytorchReplicaSpecs':{" ROLE("worker", 1, "pytorch") "}}", "did you mean \"Worker\""},
        {"{'pytorchReplicaSpecs':{" ROLE("Master", 2, "pytorch") "}}",
         "Master.replicas: must be 1"},
        {"{'pytorchReplicaSpecs':{" ROLE("Worker", 0, "pytorch") "}}", "at least 1"},
        {"{'pytorchReplicaSpecs':{" ROLE("Worker", 100001, "pytorch") "}}", "at most 100000"},
        {"{'pytorchReplicaSpecs':{" MASTER "," ROLE("Worker", 100000, "pytorch") "}}",
         "limit of 100000 pods"},
        {"{'pytorchReplicaSpecs':{" ROLE("Worker", 1, "main") "}}", "container named \"pytorch\""},
        {"{'elasticPolicy':{},'pytorchReplicaSpecs':{" MASTER "}}", "needs the role Worker"},
        {"{'elasticPolicy':{'minReplicas':3,'maxReplicas':2}," BOTH "}", "above maxReplicas"},
        {"{'elasticPolicy':{'minReplicas':6}," BOTH "}", "above the job's 5 replicas"},
        {"{'nprocPerNode':'2','elasticPolicy':{'nProcPerNode':2}," BOTH "}", "conflicts"},
        {"{" GANG(6) BOTH "}", "minAvailable: is above"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        fixture_refuse(fixture_job("PyTorchJob", cases[index][0]), NULL, cases[index][1]);
    fixture_refuse(fixture_job("MPIJob", "{'mpiReplicaSpecs':{" WORKERS "}}"), NULL,
                   "needs the role Launcher");
}

static void names_must_leave_room_for_pods_and_services(void **state)
{
    (void)state;
    json_auto_t *job = fixture_job("PyTorchJob", "{" BOTH "}");
    struct error error;
    tree_set(job, json_sprintf("a%053d", 0), "metadata", "name");
    assert_succeeds(adapter_validate(adapter_of(job), job, NULL, &error), &error);
    tree_set(job, json_sprintf("a%054d", 0), "metadata", "name");
    fixture_refuse(json_incref(job), NULL, "is 1 too long");
    tree_set_string(job, "1st", "metadata", "name");
    fixture_refuse(json_incref(job), NULL, "start with a letter");
}

static void each_role_has_its_own_minimum(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{" BOTH "}", "master 1/1 worker 4/4"},
        {"{" GANG(3) BOTH "}", "master 1/1 worker 2/4"},
        {"{" GANG(0) BOTH "}", "master 1/1 worker 0/4"},
        {"{" GANG(3) ONLY_WORKERS "}", "worker 3/4"},
        {"{'elasticPolicy':{'minReplicas':2}," BOTH "}", "master 1/1 worker 1/4"},
        {"{'elasticPolicy':{'minReplicas':2}," GANG(4) BOTH "}", "master 1/1 worker 3/4"},
        {"{'elasticPolicy':{'maxReplicas':4}," ONLY_WORKERS "}", "worker 4/4"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *job = fixture_valid("PyTorchJob", cases[index][0]);
        fixture_check_sizes(job, NULL, cases[index][1]);
    }
}

static bool can_run_with(const json_t *job, int workers)
{
    SCOPED_FREE char *placement =
        text_format("{'podSets':[{'name':'worker','count':%d}]}", workers);
    struct error error;
    json_auto_t *mirror = fixture_try_mirror(job, NULL, placement, &error);
    return mirror != NULL;
}

static void an_elastic_mirror_stays_within_its_range(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "PyTorchJob",
        "{'elasticPolicy':{'minReplicas':3,'maxReplicas':9,'metrics':[{}]}," GANG(1) BOTH "}");
    json_auto_t *demand = fixture_demand(job, NULL);
    assert_true(tree_is_true(demand, "elastic"));
    assert_json(json_array_get(tree_get(demand, "podSets"), 1),
                "{'name':'worker','count':4,'minCount':0,'shrinkLimit':2,'growthLimit':8,"
                "'requests':{'cpu':'1'}}");
    json_auto_t *mirror = fixture_mirror(job, NULL, "{'podSets':[{'name':'worker','count':3}]}");
    assert_json(tree_get(mirror, "spec", "elasticPolicy"), "{'minReplicas':3,'maxReplicas':9}");
    assert_json(path_get(mirror, "spec.pytorchReplicaSpecs.Worker.replicas"), "3");
    assert_false(can_run_with(job, 1));
    assert_false(can_run_with(job, 9));
    json_auto_t *rigid = fixture_valid("PyTorchJob", "{" GANG(2) BOTH "}");
    assert_false(can_run_with(rigid, 3));
}

static void the_origin_alone_keeps_the_ttl(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "PyTorchJob",
        "{'nprocPerNode':2,'runPolicy':{'ttlSecondsAfterFinished':0,"
        "'activeDeadlineSeconds':9,'schedulingPolicy':{'priorityClass':'high'}}," BOTH "}");
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    assert_int_equal(adapter_ttl_seconds(adapter_of(job), job), 0);
    assert_int_equal(adapter_ttl_seconds(adapter_of(job), mirror), -1);
    assert_json(tree_get(mirror, "spec", "nprocPerNode"), "'2'");
    json_auto_t *demand = fixture_demand(job, NULL);
    tree_remove(demand, "podSets");
    assert_json(demand, "{'priorityClass':'high','activeDeadlineSeconds':9}");
}

static void the_last_condition_is_the_state(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("PyTorchJob");
    json_auto_t *remote =
        test_json("{'startTime':'2030-01-01T00:00:00Z','replicaStatuses':{'Worker':{'active':2}}}");
    const struct {
        struct adapter_view view;
        const char *conditions;
    } life[] = {
        {{.state = JOB_PENDING}, "Created=True Suspended=True"},
        {{.state = JOB_PLACED}, "Suspended=False Created=True"},
        {{JOB_RUNNING, .remote = remote}, "Suspended=False Created=True Running=True"},
        {{.state = JOB_HELD}, "Created=True Running=False Suspended=True"},
        {{JOB_RUNNING, .remote = remote}, "Created=True Suspended=False Running=True"},
        {{JOB_SUCCEEDED, .remote = remote},
         "Created=True Suspended=False Running=False Succeeded=True"},
    };
    for (size_t index = 0; index < COUNT_OF(life); index++) {
        fixture_translate(job, life[index].view);
        fixture_check_conditions(tree_get(job, "status"), life[index].conditions);
    }
    assert_json(tree_get(job, "status", "replicaStatuses"), "{'Worker':{'succeeded':2}}");
    assert_string_equal(tree_string(job, "status", "startTime"), "2030-01-01T00:00:00Z");
    assert_non_null(tree_get(job, "status", "completionTime"));
    assert_string_equal(adapter_observe(adapter_of(job), job).reason, "PyTorchJobSucceeded");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invalid_jobs_are_refused_by_field),
        cmocka_unit_test(names_must_leave_room_for_pods_and_services),
        cmocka_unit_test(each_role_has_its_own_minimum),
        cmocka_unit_test(an_elastic_mirror_stays_within_its_range),
        cmocka_unit_test(the_origin_alone_keeps_the_ttl),
        cmocka_unit_test(the_last_condition_is_the_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
