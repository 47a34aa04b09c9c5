#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/unit/adapters/fixtures.h"

/* The caller's side of a local run. Pods start at once, and end when a test says so. */
struct kubelet {
    json_t *mirror;
    json_t *pods; /* reports, each with the Pod under "pod" */
    int64_t now;
    int64_t wake_at;
};

static void kubelet_release(struct kubelet *kubelet)
{
    json_decref(kubelet->mirror);
    json_decref(kubelet->pods);
}

static enum job_state step_once(struct kubelet *kubelet)
{
    const struct adapter *adapter = adapter_of(kubelet->mirror);
    SCOPED(pod_list_release) struct pod_list pods = pod_list_decode(kubelet->pods);
    const struct adapter_run run = {
        tree_get(kubelet->mirror, "status"), &pods, "10.0.0.1", 1234, 0, kubelet->now};
    struct error error;
    SCOPED(adapter_step_release) struct adapter_step next = {0};
    assert_succeeds(adapter_local_step(adapter, kubelet->mirror, &run, &next, &error), &error);
    for (size_t index = pods.count; index > 0; index--)
        for (size_t removed = 0; removed < next.remove_count; removed++)
            if (text_equal(next.remove[removed], pods.items[index - 1].name))
                json_array_remove(kubelet->pods, index - 1);
    for (size_t index = 0; index < next.create_count; index++) {
        json_t *pod = next.create[index];
        const char *name = tree_string(pod, "metadata", "name");
        assert_null(tree_find(kubelet->pods, "name", name));
        json_array_append_new(
            kubelet->pods,
            json_pack("{s:s, s:s, s:s, s:O}", "name", name, "phase", "Running", "podSet",
                      tree_string(pod, "metadata", "labels", LABEL_POD_SET), "pod", pod));
    }
    tree_set(kubelet->mirror, json_incref(next.status), "status");
    kubelet->wake_at = next.wake_at;
    return adapter_observe(adapter, kubelet->mirror).state;
}

static enum job_state step(struct kubelet *kubelet)
{
    step_once(kubelet);
    return step_once(kubelet);
}

static struct kubelet start(const char *kind, const char *spec)
{
    json_auto_t *job = fixture_valid(kind, spec);
    json_auto_t *related = fixture_runtimes(true);
    struct kubelet kubelet = {fixture_mirror(job, related, "{}"), .pods = json_array()};
    assert_int_equal(step(&kubelet), JOB_RUNNING);
    return kubelet;
}

static enum job_state end_pod(struct kubelet *kubelet, size_t index, int code)
{
    json_t *pod = json_array_get(kubelet->pods, index);
    assert_string_equal(tree_string(pod, "phase"), "Running");
    tree_set_string(pod, code ? "Failed" : "Succeeded", "phase");
    tree_set(pod, json_integer(code), "exitCode");
    return step(kubelet);
}

static enum job_state wake(struct kubelet *kubelet)
{
    assert_true(kubelet->wake_at > kubelet->now && kubelet->wake_at != CLOCK_NEVER);
    kubelet->now = kubelet->wake_at;
    return step(kubelet);
}

static const json_t *pod_at(const struct kubelet *kubelet, size_t index)
{
    return tree_get(json_array_get(kubelet->pods, index), "pod");
}

static void check_environment(const struct kubelet *kubelet, size_t index, const char *expected)
{
    json_auto_t *environment = json_object();
    TREE_EACH_ITEM (variable, tree_get(fixture_container(pod_at(kubelet, index), NULL), "env"))
        json_object_set(environment, tree_string(variable, "name"), tree_get(variable, "value"));
    assert_string_equal(tree_string(environment, VARIABLE_ATTEMPT), "2");
    tree_remove(environment, VARIABLE_ATTEMPT);
    assert_json(environment, expected);
}

static const char *message_of(const struct kubelet *kubelet)
{
    return adapter_observe(adapter_of(kubelet->mirror), kubelet->mirror).message;
}

#define KUBELET SCOPED(kubelet_release) struct kubelet
#define PYTORCH(policy, more)                                                                      \
    "{" more "'pytorchReplicaSpecs':{" ROLE(                                                       \
        "Master", 1, "pytorch") ",'Worker':{'replicas':2,'restartPolicy':'" policy                 \
                                "','template':" TEMPLATE("pytorch") "}}}"

static void ranks_get_the_operators_environment_and_the_master_decides(void **state)
{
    (void)state;
    KUBELET kubelet = start("PyTorchJob", PYTORCH("Never", "'nprocPerNode':'2',"));
    assert_string_equal(tree_string(pod_at(&kubelet, 2), "metadata", "name"), "train-worker-1");
    assert_string_equal(tree_string(pod_at(&kubelet, 0), "spec", "restartPolicy"), "OnFailure");
    check_environment(&kubelet, 2,
                      "{'PYTHONUNBUFFERED':'1','MASTER_ADDR':'10.0.0.1','MASTER_PORT':'1234',"
                      "'PET_MASTER_ADDR':'10.0.0.1','PET_MASTER_PORT':'1234','WORLD_SIZE':'6','"
                      "RANK':'2','PET_NODE_RANK':'2',"
                      "'PET_NPROC_PER_NODE':'2','PET_NNODES':'3'}");
    assert_int_equal(end_pod(&kubelet, 1, 0), JOB_RUNNING);
    assert_int_equal(end_pod(&kubelet, 0, 0), JOB_SUCCEEDED);
    assert_int_equal(end_pod(&kubelet, 2, 137), JOB_SUCCEEDED);
}

static void an_elastic_job_meets_at_a_rendezvous_and_any_worker_ends_it(void **state)
{
    (void)state;
    KUBELET kubelet =
        start("PyTorchJob", "{'elasticPolicy':{'minReplicas':1,'maxReplicas':5,'maxRestarts':3,"
                            "'rdzvConf':[{'key':'a','value':'1'},{'key':'b','value':'2'}]},'"
                            "pytorchReplicaSpecs':{" ROLE("Worker", 2, "pytorch") "}}");
    check_environment(&kubelet, 1,
                      "{'PYTHONUNBUFFERED':'1','PET_NPROC_PER_NODE':'1','PET_NNODES':'1:5',"
                      "'PET_RDZV_BACKEND':'c10d','PET_RDZV_ENDPOINT':'10.0.0.1:1234','PET_MAX_"
                      "RESTARTS':'3','PET_RDZV_CONF':'a=1,b=2,is_host=0'}");
    assert_int_equal(end_pod(&kubelet, 1, 0), JOB_SUCCEEDED);
}

static void a_shrink_takes_a_waiting_pod_first_and_its_name_is_not_used_again(void **state)
{
    (void)state;
    KUBELET kubelet = start("Job", "{'parallelism':3,'completions':9," JOB_TEMPLATE "}");
    json_auto_t *before = json_copy(kubelet.pods);
    tree_set_string(json_array_get(before, 0), "Pending", "phase");
    tree_set(kubelet.mirror, json_integer(1), "spec", "parallelism");
    step(&kubelet);
    assert_int_equal(json_array_size(kubelet.pods), 1);
    assert_ptr_equal(json_array_get(kubelet.pods, 0), json_array_get(before, 1));

    for (size_t count = 2; count <= 3; count++) {
        tree_set(kubelet.mirror, json_integer((json_int_t)count), "spec", "parallelism");
        step(&kubelet);
        assert_int_equal(json_array_size(kubelet.pods), count);
        assert_null(tree_find(before, "name",
                              tree_string(pod_at(&kubelet, count - 1), "metadata", "name")));
    }
}

static void a_failed_rank_fails_the_job_under_never(void **state)
{
    (void)state;
    KUBELET kubelet = start("PyTorchJob", PYTORCH("Never", ""));
    assert_int_equal(end_pod(&kubelet, 1, 137), JOB_FAILED);
    assert_contains(message_of(&kubelet), "train-worker-0 failed with exit code 137");
}

static void exit_code_replaces_a_killed_pod_after_a_pause(void **state)
{
    (void)state;
    KUBELET kubelet = start("PyTorchJob", PYTORCH("ExitCode", ""));
    assert_string_equal(tree_string(pod_at(&kubelet, 2), "spec", "restartPolicy"), "Never");
    for (int64_t pause = 250; pause <= 500; pause *= 2) {
        assert_int_equal(end_pod(&kubelet, 2, 137), JOB_RUNNING);
        assert_int_equal(kubelet.wake_at, kubelet.now + pause);
        assert_int_equal(wake(&kubelet), JOB_RUNNING);
    }
    assert_int_equal(end_pod(&kubelet, 2, 1), JOB_FAILED);
    json_auto_t *origin = fixture_sample("PyTorchJob");
    fixture_translate(
        origin, (struct adapter_view){JOB_FAILED, .remote = tree_get(kubelet.mirror, "status")});
    assert_null(tree_get(origin, "status", "localRun"));
    assert_contains(adapter_observe(adapter_of(origin), origin).message, "exit code 1.");
}

static void restarts_add_up_to_the_backoff_limit(void **state)
{
    (void)state;
    KUBELET kubelet = start("PyTorchJob", PYTORCH("OnFailure", "'runPolicy':{'backoffLimit':2},"));
    tree_set(json_array_get(kubelet.pods, 0), json_integer(1), "restarts");
    assert_int_equal(step(&kubelet), JOB_RUNNING);
    tree_set(json_array_get(kubelet.pods, 2), json_integer(1), "restarts");
    assert_int_equal(step(&kubelet), JOB_FAILED);
    assert_contains(message_of(&kubelet), "backoff limit of 2");
}

static void a_deadline_needs_no_event(void **state)
{
    (void)state;
    KUBELET kubelet =
        start("PyTorchJob", PYTORCH("Never", "'runPolicy':{'activeDeadlineSeconds':30},"));
    assert_int_equal(wake(&kubelet), JOB_FAILED);
    assert_int_equal(kubelet.now, 30 * CLOCK_SECOND);
    KUBELET batch = start("Job", "{'activeDeadlineSeconds':5," JOB_TEMPLATE "}");
    assert_int_equal(wake(&batch), JOB_FAILED);
    assert_contains(message_of(&batch), "deadline of 5 s");
}

static void an_indexed_job_works_through_its_indexes_and_retries_them(void **state)
{
    (void)state;
    KUBELET kubelet = start(
        "Job", "{'parallelism':2,'completions':3,'completionMode':'Indexed'," JOB_TEMPLATE "}");
    assert_int_equal(json_array_size(kubelet.pods), 2);
    end_pod(&kubelet, 1, 0);
    check_environment(&kubelet, 2, "{'JOB_COMPLETION_INDEX':'2'}");
    end_pod(&kubelet, 0, 3);
    assert_int_equal(json_array_size(kubelet.pods), 3);
    wake(&kubelet);
    check_environment(&kubelet, 3, "{'JOB_COMPLETION_INDEX':'0'}");
    assert_int_equal(end_pod(&kubelet, 2, 0), JOB_RUNNING);
    assert_json(path_get(kubelet.mirror, "status.completedIndexes"), "'1-2'");
    assert_int_equal(end_pod(&kubelet, 3, 0), JOB_SUCCEEDED);
    assert_int_equal(json_array_size(kubelet.pods), 4);
    assert_json(path_get(kubelet.mirror, "status.failed"), "1");
}

static void a_work_queue_ends_when_one_has_succeeded_and_all_have_stopped(void **state)
{
    (void)state;
    KUBELET kubelet = start("Job", "{'parallelism':2," JOB_TEMPLATE "}");
    assert_int_equal(end_pod(&kubelet, 0, 0), JOB_RUNNING);
    assert_int_equal(end_pod(&kubelet, 1, 1), JOB_SUCCEEDED);
}

static void a_job_fails_past_its_backoff_limit_or_by_a_rule(void **state)
{
    (void)state;
    KUBELET kubelet =
        start("Job", "{'backoffLimit':1,'podFailurePolicy':{'rules':[{'action':'Ignore',"
                     "'onExitCodes':{'operator':'In','values':[9]}}]}," JOB_TEMPLATE "}");
    end_pod(&kubelet, 0, 9);
    wake(&kubelet);
    assert_int_equal(end_pod(&kubelet, 1, 1), JOB_RUNNING);
    wake(&kubelet);
    assert_int_equal(end_pod(&kubelet, 2, 7), JOB_FAILED);
    assert_contains(message_of(&kubelet), "exit code 7");
    KUBELET ruled =
        start("Job", "{'podFailurePolicy':{'rules':[{'action':'FailJob',"
                     "'onExitCodes':{'operator':'NotIn','values':[9]}}]}," JOB_TEMPLATE "}");
    assert_int_equal(end_pod(&ruled, 0, 1), JOB_FAILED);
    KUBELET each = start("Job", "{'parallelism':2,'completions':2,'completionMode':'Indexed','"
                                "backoffLimitPerIndex':0," JOB_TEMPLATE "}");
    assert_int_equal(end_pod(&each, 0, 1), JOB_RUNNING);
    assert_int_equal(end_pod(&each, 1, 0), JOB_FAILED);
    assert_json(path_get(each.mirror, "status.failedIndexes"), "'0'");
}

static void a_train_job_starts_its_nodes_after_its_initializer(void **state)
{
    (void)state;
    KUBELET kubelet =
        start("TrainJob",
              "{'runtimeRef':{'name':'torch'},'initializer':{'dataset':{'storageUri':'s3://d'}},"
              "'trainer':{'numNodes':2,'resourcesPerNode':{'requests':{'cpu':'2500m'}}}}");
    assert_int_equal(json_array_size(kubelet.pods), 1);
    check_environment(&kubelet, 0, "{'STORAGE_URI':'s3://d','JOB_COMPLETION_INDEX':'0'}");
    end_pod(&kubelet, 0, 0);
    check_environment(
        &kubelet, 2,
        "{'JOB_COMPLETION_INDEX':'1','PET_NNODES':'2','PET_NODE_RANK':'1',"
        "'PET_NPROC_PER_NODE':'3','PET_MASTER_ADDR':'10.0.0.1','PET_MASTER_PORT':'1234'}");
    assert_int_equal(end_pod(&kubelet, 1, 0), JOB_RUNNING);
    assert_int_equal(end_pod(&kubelet, 2, 0), JOB_SUCCEEDED);
}

static void a_job_set_follows_its_success_policy(void **state)
{
    (void)state;
#define TWO_JOBS                                                                                   \
    "'replicatedJobs':[{'name':'a','replicas':2,'template':{'spec':{'backoffLimit':"               \
    "0," JOB_TEMPLATE "}}},{'name':'b','template':{'spec':{" JOB_TEMPLATE "}}}]"
    KUBELET kubelet = start(
        "JobSet", "{'successPolicy':{'operator':'All','targetReplicatedJobs':['b']}," TWO_JOBS "}");
    assert_int_equal(end_pod(&kubelet, 0, 0), JOB_RUNNING);
    assert_int_equal(end_pod(&kubelet, 2, 0), JOB_SUCCEEDED);
    KUBELET failing = start("JobSet", "{" TWO_JOBS "}");
    assert_int_equal(end_pod(&failing, 1, 4), JOB_FAILED);
    assert_contains(message_of(&failing), "Job train-a-1 failed");
}

static void a_later_jobs_deadline_counts_from_its_own_start(void **state)
{
    (void)state;
    KUBELET kubelet =
        start("JobSet", "{'replicatedJobs':[{'name':'a','template':{'spec':{" JOB_TEMPLATE "}}},"
                        "{'name':'b','dependsOn':[{'name':'a','status':'Complete'}],"
                        "'template':{'spec':{'activeDeadlineSeconds':60," JOB_TEMPLATE "}}}]}");
    kubelet.now = CLOCK_HOUR;
    assert_int_equal(end_pod(&kubelet, 0, 0), JOB_RUNNING);
    assert_int_equal(wake(&kubelet), JOB_FAILED);
    assert_int_equal(kubelet.now, CLOCK_HOUR + CLOCK_MINUTE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_get_the_operators_environment_and_the_master_decides),
        cmocka_unit_test(an_elastic_job_meets_at_a_rendezvous_and_any_worker_ends_it),
        cmocka_unit_test(a_shrink_takes_a_waiting_pod_first_and_its_name_is_not_used_again),
        cmocka_unit_test(a_failed_rank_fails_the_job_under_never),
        cmocka_unit_test(exit_code_replaces_a_killed_pod_after_a_pause),
        cmocka_unit_test(restarts_add_up_to_the_backoff_limit),
        cmocka_unit_test(a_deadline_needs_no_event),
        cmocka_unit_test(an_indexed_job_works_through_its_indexes_and_retries_them),
        cmocka_unit_test(a_work_queue_ends_when_one_has_succeeded_and_all_have_stopped),
        cmocka_unit_test(a_job_fails_past_its_backoff_limit_or_by_a_rule),
        cmocka_unit_test(a_train_job_starts_its_nodes_after_its_initializer),
        cmocka_unit_test(a_job_set_follows_its_success_policy),
        cmocka_unit_test(a_later_jobs_deadline_counts_from_its_own_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
