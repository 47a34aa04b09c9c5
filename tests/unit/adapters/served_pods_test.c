#include "adapters/served_pods.h"

#include "tests/unit/support.h"

static json_t *labels_of(const char *api_version, const char *kind, const char *set,
                         const char *pod)
{
    json_auto_t *job =
        test_json("{'metadata': {'name': 'a-1', 'uid': 'u'}, 'spec': {'completionMode': 'Indexed'},"
                  " 'status': {'rayClusterName': 'a-1-xyz'}}");
    json_t *labels = json_object();
    served_pods_label(adapter_find(api_version, kind), job, set, pod, labels);
    return labels;
}

static void indexes_are_read_from_the_pods_name(void **state)
{
    (void)state;
    json_auto_t *indexed = labels_of("batch/v1", "Job", "main", "a-1-12-x7k2p");
    assert_string_equal(tree_string(indexed, "batch.kubernetes.io/job-completion-index"), "12");
    json_auto_t *odd = labels_of("batch/v1", "Job", "main", "a-1-12k2p");
    assert_null(tree_get(odd, "batch.kubernetes.io/job-completion-index"));

    json_auto_t *node =
        labels_of("trainer.kubeflow.org/v1alpha1", "TrainJob", "node", "a-1-node-0-3-x7k2p");
    assert_json(node, "{'jobset.sigs.k8s.io/jobset-name': 'a-1',"
                      " 'jobset.sigs.k8s.io/replicatedjob-name': 'node',"
                      " 'jobset.sigs.k8s.io/job-index': '0', 'job-name': 'a-1-node-0',"
                      " 'batch.kubernetes.io/job-name': 'a-1-node-0',"
                      " 'batch.kubernetes.io/job-completion-index': '3'}");
}

static void a_ray_pod_names_its_cluster(void **state)
{
    (void)state;
    json_auto_t *head = labels_of("ray.io/v1", "RayJob", "head", "a-1-xyz-head-abcde");
    assert_json(head, "{'ray.io/cluster': 'a-1-xyz', 'ray.io/node-type': 'head',"
                      " 'ray.io/group': 'headgroup'}");
    json_auto_t *worker = labels_of("ray.io/v1", "RayCluster", "gpu", "a-1-gpu-worker-abcde");
    assert_json(worker,
                "{'ray.io/cluster': 'a-1', 'ray.io/node-type': 'worker', 'ray.io/group': 'gpu'}");
}

static void a_name_label_rules_out_only_jobs_that_always_have_it(void **state)
{
    (void)state;
    json_auto_t *labels = test_json("{'job-name': 'set-workers-0'}");
    const struct adapter *job = adapter_find("batch/v1", "Job");
    assert_false(served_pods_may_have(job, "set", labels));
    assert_true(served_pods_may_have(job, "set-workers-0", labels));
    assert_true(
        served_pods_may_have(adapter_find("jobset.x-k8s.io/v1alpha2", "JobSet"), "set", labels));
}

static void a_jobs_own_selector_is_left_alone(void **state)
{
    (void)state;
    const struct adapter *adapter = adapter_find("batch/v1", "Job");
    json_auto_t *job = test_json("{'spec': {'selector': {'matchLabels': {'app': 'mine'}}}}");
    json_auto_t *served = served_pods_add_selector(adapter, job);
    served_pods_drop_selector(adapter, served);
    assert_json(served, "{'spec': {'selector': {'matchLabels': {'app': 'mine'}}}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indexes_are_read_from_the_pods_name),
        cmocka_unit_test(a_ray_pod_names_its_cluster),
        cmocka_unit_test(a_name_label_rules_out_only_jobs_that_always_have_it),
        cmocka_unit_test(a_jobs_own_selector_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
