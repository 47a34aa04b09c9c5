/* Where Ferry must know what an operator will do with a job. */
#include <string.h>

#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

#define MOUNTING(volumes)                                                                          \
    "{'spec':{'volumes':[" volumes "],'containers':[{'name':'c','image':'i','volumeMounts':["      \
    "{'name':'a','mountPath':'/a'},{'name':'b','mountPath':'/b'}]}]}}"
#define SECRET(volume, name) "{'name':'" volume "','secret':{'secretName':'" name "'}}"
#define MAP(volume, name) "{'name':'" volume "','configMap':{'name':'" name "'}}"
#define CLAIM(volume, name) "{'name':'" volume "','persistentVolumeClaim':{'claimName':'" name "'}}"
#define CLAIM_POLICY "'volumeClaimPolicies':[{'templates':[{'metadata':{'name':'work'}}]}]"
#define HEAD "'headGroupSpec':{'template':" TEMPLATE("c") "}"
#define ACCOUNT(name) TEMPLATE_WITH("c", ",'serviceAccountName':'" name "'")
#define AUTOSCALED "'enableInTreeAutoscaling':true,"

static void check_required(const json_t *job, const json_t *related, const char *expected)
{
    json_auto_t *references = fixture_references(job, related, NULL);
    SCOPED(buffer_release) struct buffer names = {0};
    TREE_EACH_ITEM (reference, references)
        if (!tree_is_true(reference, "optional"))
            buffer_format(&names, "%s%s", names.length ? " " : "", tree_string(reference, "name"));
    assert_string_equal(buffer_text(&names), expected);
}

static void only_what_would_stop_a_pod_is_required(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"Deployment",
         "{'selector':{},'template':" MOUNTING(
             SECRET("a", "used") "," MAP("x", "spare") "," CLAIM("y", "data")) "}",
         "used data"},
        {"MPIJob",
         "{'mpiReplicaSpecs':{'Launcher':{'template':" MOUNTING(
             SECRET("a", "train-ssh") "," MAP("b", "train-config")) "}}}",
         ""},
        {"MPIJob",
         "{'mpiReplicaSpecs':{'Launcher':{'template':" MOUNTING(MAP("a", "train-ssh")) "}}}",
         "train-ssh"},
        {"JobSet",
         "{" CLAIM_POLICY ",'replicatedJobs':[{'name':'w','template':{'spec':{'template':" MOUNTING(
             CLAIM("a", "work-train") "," CLAIM("b", "work-other")) "}}}]}",
         "work-other"},
        {"RayCluster",
         "{" AUTOSCALED HEAD
         ",'workerGroupSpecs':[{'groupName':'g','template':" ACCOUNT("train") "}]}",
         ""},
        {"RayCluster", "{" AUTOSCALED "'headGroupSpec':{'template':" ACCOUNT("train") "}}",
         "train"},
        {"RayCluster",
         "{'authOptions':{'mode':'token'},'headGroupSpec':{'template':" MOUNTING(
             SECRET("a", "train")) "}}",
         ""},
        {"RayCluster", "{'authOptions':{'mode':'token','secretName':'mine'}," HEAD "}", "mine"},
        {"RayCluster",
         "{" AUTOSCALED "'autoscalerOptions':{'envFrom':[{'secretRef':{'name':'s'}}]}," HEAD "}",
         "s"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *job = fixture_valid(cases[index][0], cases[index][1]);
        check_required(job, NULL, cases[index][2]);
    }
}

static json_t *runtime_nodes(const json_t *runtime)
{
    return path_get(json_array_get(path_get(runtime, "spec.template.spec.replicatedJobs"), 0),
                    "template.spec.template");
}

static void trainer_makes_its_own_objects_for_mpi(void **state)
{
    (void)state;
    json_auto_t *related = fixture_runtimes(false);
    json_t *runtime = json_array_get(related, 0);
    tree_set(fixture_container(runtime_nodes(runtime), NULL),
             test_json("[{'secretRef':{'name':'train-mpi-ssh-auth'}},"
                       "{'configMapRef':{'name':'train-mpi-hostfile'}}]"),
             "envFrom");
    json_auto_t *job = fixture_sample("TrainJob");
    check_required(job, related, "train-mpi-ssh-auth train-mpi-hostfile");
    path_set(runtime, "spec.mlPolicy", test_json("{'mpi':{}}"));
    check_required(job, related, "");
}

static void the_autoscaler_is_charged_and_runs(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "{'cpu':'1500m','memory':'512Mi'}"},
        {"{'resources':{'limits':{'cpu':2}}}", "{'cpu':'3'}"},
        {"{'resources':{}}", "{'cpu':'1'}"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        SCOPED_FREE char *spec = text_format(
            "{'rayClusterSpec':{" AUTOSCALED HEAD ",'autoscalerOptions':%s}}", cases[index][0]);
        json_auto_t *job = fixture_valid("RayJob", spec);
        json_auto_t *demand = fixture_demand(job, NULL);
        assert_json(tree_get(json_array_get(tree_get(demand, "podSets"), 0), "requests"),
                    cases[index][1]);
        json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
        assert_true(tree_is_true(mirror, "spec", "rayClusterSpec", "enableInTreeAutoscaling"));
        assert_int_equal(json_array_size(path_get(
                             mirror, "spec.rayClusterSpec.headGroupSpec.template.spec.containers")),
                         1);
    }
}

static void a_ray_job_loses_each_way_to_delete_itself(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "RayJob", "{'deletionPolicy':'DeleteSelf','deletionStrategy':{'onSuccess':{'policy':"
                  "'DeleteSelf'}},'rayClusterSpec':{" HEAD "}}");
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    SCOPED_FREE char *whole = tree_dump(mirror);
    assert_null(strstr(whole, "DeleteSelf"));
}

static void a_stored_mpi_job_gets_a_policy_that_its_operator_has(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("MPIJob");
    path_set(job, "spec.mpiReplicaSpecs.Worker.restartPolicy", json_string("ExitCode"));
    struct error error;
    assert_int_equal(adapter_check_runnable(adapter_of(job), job, &error), -1);
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    assert_succeeds(adapter_check_runnable(adapter_of(job), mirror, &error), &error);
}

static void a_kubeflow_job_has_ports_that_make_a_valid_service(void **state)
{
    (void)state;
    const char *worker = "spec.pytorchReplicaSpecs.Worker.template";
    json_auto_t *job = fixture_sample("PyTorchJob");
    json_t *ports =
        test_json("[{'containerPort':80},{'containerPort':23456},{'containerPort':81,'name':'a'}]");
    tree_set(fixture_container(job, worker), ports, "ports");
    struct error error;
    assert_succeeds(adapter_check_runnable(adapter_of(job), job, &error), &error);
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    assert_json(
        tree_get(fixture_container(mirror, worker), "ports"),
        "[{'containerPort':80,'name':'ferry-0'},{'containerPort':23456,'name':'pytorchjob-port'},"
        "{'containerPort':81,'name':'a'}]");
    tree_set_string(json_array_get(ports, 1), "mine", "name");
    assert_int_equal(adapter_check_runnable(adapter_of(job), job, &error), -1);
    assert_contains(error.message, "Worker.template: the port 23456 must be named pytorchjob-port");
}

static void a_torchtune_runtime_keeps_its_model_and_its_paths(void **state)
{
    (void)state;
    json_auto_t *related = fixture_runtimes(false);
    json_t *original = json_array_get(related, 0);
    tree_set_string(original, "torchtune-llama3.2-1b", "metadata", "name");
    tree_set(fixture_container(runtime_nodes(original), NULL),
             test_json("['tune','run','output_dir=/out']"), "command");
    json_auto_t *job = fixture_valid(
        "TrainJob",
        "{'runtimeRef':{'name':'torchtune-llama3.2-1b'},'trainer':{'command':['tune','run']}}");
    tree_set_string(job, "a-name-of-many-fields", "metadata", "name");
    json_auto_t *mirror = fixture_mirror(job, related, "{}");
    assert_json(path_get(mirror, "spec.runtimeRef.name"), "'ra1b2-llama3.2-1b'");
    assert_json(path_get(mirror, "spec.trainer.command"), "['tune','run']");
    json_auto_t *companions = adapter_companions(adapter_of(job), mirror);
    const json_t *runtime = tree_get(json_array_get(companions, 0), "object");
    assert_json(path_get(runtime, "metadata.name"), "'ra1b2-llama3.2-1b'");
    assert_json(tree_get(fixture_container(runtime_nodes(runtime), NULL), "command"),
                "['tune','run','output_dir=/out']");
}

static void pods_tell_of_a_train_job_without_job_counts(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("TrainJob");
    const struct adapter *adapter = adapter_of(job);
    json_auto_t *reported =
        test_json("[{'podSet':'node','phase':'Running'},{'podSet':'node','phase':'Pending'}]");
    SCOPED(pod_list_release) struct pod_list pods = pod_list_decode(reported);
    tree_set(job, adapter_status_from_pods(adapter, NULL, &pods), "status");
    assert_int_equal(adapter_observe(adapter, job).state, JOB_PLACED);
    assert_null(adapter_status_from_pods(adapter, tree_get(job, "status"), &pods));
    pods.items[1].phase = POD_RUNNING;
    tree_set(job, adapter_status_from_pods(adapter, NULL, &pods), "status");
    assert_int_equal(adapter_observe(adapter, job).state, JOB_RUNNING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_would_stop_a_pod_is_required),
        cmocka_unit_test(trainer_makes_its_own_objects_for_mpi),
        cmocka_unit_test(the_autoscaler_is_charged_and_runs),
        cmocka_unit_test(a_ray_job_loses_each_way_to_delete_itself),
        cmocka_unit_test(a_stored_mpi_job_gets_a_policy_that_its_operator_has),
        cmocka_unit_test(a_kubeflow_job_has_ports_that_make_a_valid_service),
        cmocka_unit_test(a_torchtune_runtime_keeps_its_model_and_its_paths),
        cmocka_unit_test(pods_tell_of_a_train_job_without_job_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
