/* The rules that are particular to JobSet, Ray, Knative and defined kinds. */
#include "adapters/auxiliary.h"
#include "tests/unit/adapters/fixtures.h"

#define GROUP(members) "{" members ",'template':" TEMPLATE("c") "}"
#define RAY(groups) "'headGroupSpec':{'template':" TEMPLATE("c") "},'workerGroupSpecs':[" groups "]"

static void a_job_set_multiplies_jobs_by_pods(void **state)
{
    (void)state;
    json_auto_t *job =
        fixture_valid("JobSet", "{'replicatedJobs':[{'name':'w','replicas':3,'template':{'spec':{'"
                                "parallelism':4,'completions':2," JOB_TEMPLATE "}}}]}");
    fixture_check_sizes(job, NULL, "w 6/6");
    tree_set(job, json_sprintf("a%051d", 0), "metadata", "name");
    fixture_refuse(json_incref(job), NULL, "is 1 too long");
    fixture_refuse(fixture_job("JobSet",
                               "{'replicatedJobs':[{'name':'w','dependsOn':[{'name':'x','status':'"
                               "Ready'}],'template':{'spec':{" JOB_TEMPLATE "}}}]}"),
                   NULL, "depends on \"x\"");
}

static void a_ray_cluster_cannot_outgrow_its_charge(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "RayCluster",
        "{'enableInTreeAutoscaling':true," RAY(
            GROUP("'groupName':'Big','replicas':2,'numOfHosts':4,'maxReplicas':9") "," GROUP(
                "'groupName':'low','replicas':0,'minReplicas':3") "," GROUP("'groupName':'off','"
                                                                            "suspend':true")) "}");
    fixture_check_sizes(job, NULL, "head 1/1 big 8/8 low 3/3 off 0/0");
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    assert_json(
        tree_get(json_array_get(path_get(mirror, "spec.workerGroupSpecs"), 0), "maxReplicas"), "2");
    fixture_refuse(fixture_job("RayCluster", "{" RAY(GROUP("'groupName':'head'")) "}"), NULL,
                   "\"head\" is taken");
}

static void a_ray_job_is_charged_for_its_submitter(void **state)
{
    (void)state;
    json_auto_t *job =
        fixture_valid("RayJob", "{'ttlSecondsAfterFinished':9,'rayClusterSpec':{" RAY("") "}}");
    json_auto_t *demand = fixture_demand(job, NULL);
    assert_json(json_array_get(tree_get(demand, "podSets"), 1),
                "{'name':'submitter','count':1,'minCount':1,'startsLater':true,'requests':{'cpu':'"
                "500m','memory':'200Mi'}}");
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    assert_string_equal(
        fixture_variable(fixture_container(mirror, "spec.submitterPodTemplate"), "FERRY_ATTEMPT"),
        "2");
    assert_true(tree_is_true(mirror, "spec", "shutdownAfterJobFinishes"));
    assert_null(tree_get(mirror, "spec", "ttlSecondsAfterFinished"));

    tree_set_string(job, "SidecarMode", "spec", "submissionMode");
    json_auto_t *sidecar = fixture_demand(job, NULL);
    assert_json(
        tree_get(sidecar, "podSets"),
        "[{'name':'head','count':1,'minCount':1,'requests':{'cpu':'1500m','memory':'200Mi'}}]");
}

static void every_end_of_a_ray_job_counts(void **state)
{
    (void)state;
    static const struct {
        const char *status;
        enum job_state state;
    } cases[] = {
        {"{'jobDeploymentStatus':'ValidationFailed'}", JOB_FAILED},
        {"{'jobDeploymentStatus':'Complete','jobStatus':'STOPPED'}", JOB_FAILED},
        {"{'jobDeploymentStatus':'Complete','jobStatus':'SUCCEEDED'}", JOB_SUCCEEDED},
        {"{'jobDeploymentStatus':'Retrying','jobStatus':'FAILED'}", JOB_PLACED},
    };
    json_auto_t *job = fixture_sample("RayJob");
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        tree_set(job, test_json("%s", cases[index].status), "status");
        assert_int_equal(adapter_observe(adapter_of(job), job).state, cases[index].state);
    }
}

static void a_knative_service_is_always_bounded(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("Service");
    fixture_check_sizes(job, NULL, "main 1/3");
    path_set(job, "spec.template.metadata.annotations",
             test_json("{'autoscaling.knative.dev/minScale':'2'}"));
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    assert_json(path_get(mirror, "spec.template.metadata.annotations"),
                "{'autoscaling.knative.dev/minScale':'2','autoscaling.knative.dev/max-scale':'2',"
                "'kubectl.kubernetes.io/default-container':'user-container'}");
}

static void a_defined_kind_comes_and_goes_but_its_adapter_stays(void **state)
{
    (void)state;
    json_auto_t *definition = fixture_definition();
    size_t compiled = adapter_count();
    struct error error;
    const struct adapter *adapter = adapter_register(definition, &error);
    json_auto_t *job = fixture_sample("Flock");
    fixture_check_sizes(job, NULL, "lead 1/1 left 2/2");
    tree_set(job, test_json("{'Right':{'pod':" TEMPLATE("c") "}}"), "spec", "wings");
    fixture_check_sizes(job, NULL, "lead 1/1 right 1/1");

    adapter_unregister("flocks.example.com");
    assert_int_equal(adapter_count(), compiled);
    assert_null(adapter_of(job));
    adapter_set_suspended(adapter, job, true);
    assert_true(tree_is_true(job, "spec", "paused"));
    tree_set_string(definition, "spec.other", "spec", "suspend");
    assert_ptr_equal(adapter_register(definition, &error), adapter);
    assert_false(adapter_is_suspended(adapter, job));
}

static void a_bad_definition_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"metadata.name", "'flock'", "must be \"flocks.example.com\""},
        {"spec.suspend", "'metadata.name'", "must start with \"spec.\""},
        {"spec.podSets", "[{'name':'a','template':'spec.tasks[0]'}]", "joined by dots"},
        {"spec.podSets", "[{'template':'spec.pod'}]", "needs either a name"},
        {"spec.failed", "{'path':'status.phase'}", "and its values"},
        {"spec.version", "'v2'", "cannot be changed"},
    };
    json_auto_t *old = fixture_definition();
    struct error error;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *definition = fixture_definition();
        path_set(definition, cases[index][0], test_json("%s", cases[index][1]));
        assert_int_equal(auxiliary_kind_of(definition)->validate(definition, old, NULL, &error),
                         -1);
        assert_contains(error.message, cases[index][2]);
    }
    tree_set_string(old, "flocks.batch", "metadata", "name");
    tree_set_string(old, "batch", "spec", "group");
    tree_set_string(old, "Job", "spec", "kind");
    assert_null(adapter_register(old, &error));
    assert_contains(error.message, "jobs.batch is a job kind already");
}

static void a_success_policy_must_name_jobs_that_exist(void **state)
{
    (void)state;
    const char *policy = "{'operator':'All','targetReplicatedJobs':['typo']}";
    json_t *job = fixture_sample("JobSet");
    tree_set(job, test_json("%s", policy), "spec", "successPolicy");
    fixture_refuse(job, NULL,
                   "spec.successPolicy.targetReplicatedJobs: there is no replicated job");

    json_auto_t *runtimes = fixture_runtimes(false);
    json_t *runtime = json_array_get(runtimes, 0);
    path_set(runtime, "spec.template.spec.successPolicy", test_json("%s", policy));
    struct error error;
    assert_int_equal(auxiliary_kind_of(runtime)->validate(runtime, NULL, NULL, &error), -1);
    assert_contains(error.message, "no replicated job \"typo\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_set_multiplies_jobs_by_pods),
        cmocka_unit_test(a_ray_cluster_cannot_outgrow_its_charge),
        cmocka_unit_test(a_ray_job_is_charged_for_its_submitter),
        cmocka_unit_test(every_end_of_a_ray_job_counts),
        cmocka_unit_test(a_knative_service_is_always_bounded),
        cmocka_unit_test(a_defined_kind_comes_and_goes_but_its_adapter_stays),
        cmocka_unit_test(a_bad_definition_is_refused),
        cmocka_unit_test(a_success_policy_must_name_jobs_that_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
