#include "tests/simulation/people/manifests.h"

#include "common/model/marks.h"
#include "tests/simulation/cluster/nodes.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

#define FERRY "ferry.dev/v1"
#define KUEUE "kueue.x-k8s.io/v1beta2"

static const char *pod_template(const struct job *job, int64_t duration, bool fails)
{
    return world_format("{'metadata': {'annotations': {'" NODES_DURATION "': '%lld',"
                        "                              '" NODES_EXIT_CODE "': '%d'}},"
                        " 'spec': {'restartPolicy': 'Never', 'containers': [{'name': 'pytorch',"
                        "   'image': 'train', 'resources': {'requests': {'cpu': '%d'}}}]}}",
                        (long long)duration, fails, job->cpu_each);
}

json_t *manifests_job(const struct job *job)
{
    const char *first = pod_template(job, job->duration, job->fails);
    json_t *manifest =
        job->pods == 1
            ? test_json("{'apiVersion': 'batch/v1', 'kind': 'Job',"
                        " 'spec': {'backoffLimit': 0, 'template': %s}}",
                        first)
            : test_json("{'apiVersion': 'kubeflow.org/v1', 'kind': 'PyTorchJob',"
                        " 'spec': {'pytorchReplicaSpecs': {"
                        "  'Master': {'replicas': 1, 'restartPolicy': 'Never', 'template': %s},"
                        "  'Worker': {'replicas': %d, 'restartPolicy': 'Never', 'template': %s}}}}",
                        first, job->pods - 1,
                        pod_template(job, job->duration + job->worker_overtime, false));
    tree_set(manifest,
             test_json("{'name': '%s', 'labels': {'" LABEL_QUEUE "': '%s',"
                       " '" LABEL_PRIORITY_CLASS "': 'priority-%d'}}",
                       job->name, plan_queues[job->queue].name, job->priority),
             "metadata");
    if (job->time_limit)
        tree_set(manifest, json_sprintf("%lld", (long long)(job->time_limit / CLOCK_SECOND)),
                 "metadata", "labels", LABEL_MAX_EXECUTION_TIME);
    return manifest;
}

/* Returns the object, for the caller to fill in. */
static json_t *add(json_t *list, const char *version, const char *collection, const char *kind,
                   const char *name)
{
    json_t *entry = test_json("{'path': '/apis/%s/%s', 'object': {'apiVersion': '%s', 'kind': '%s',"
                              " 'metadata': {'name': '%s'}}}",
                              version, collection, version, kind, name);
    json_array_append_new(list, entry);
    return tree_get(entry, "object");
}

static void add_cluster_set(json_t *list, const char *name, const char *policy)
{
    json_t *spec = test_json("{'clusters': [], 'onClusterLost': '%s', 'lostAfter': '%s'}", policy,
                             clock_format_duration(PLAN_LOST_AFTER).text);
    for (int index = 0; index < PLAN_CLUSTERS; index++)
        json_array_append_new(tree_get(spec, "clusters"), json_string(plan_clusters[index].name));
    tree_set(add(list, FERRY, "clustersets", "ClusterSet", name), spec, "spec");
}

static void add_queue(json_t *list, const struct plan_queue *plan)
{
    const char *const reclaims[] = {"Never", "LowerPriority", "Any"};
    json_t *queue = add(list, KUEUE, "clusterqueues", "ClusterQueue", plan->name);
    tree_set_string(queue, plan->may_requeue ? "eager" : "patient", "metadata", "annotations",
                    ANNOTATION_CLUSTER_SET);
    tree_set(
        queue,
        test_json(
            "{'namespaceSelector': {},"
            " 'preemption': {'withinClusterQueue': '%s', 'reclaimWithinCohort': '%s'},"
            " 'resourceGroups': [{'coveredResources': ['cpu'], 'flavors': ["
            "  {'name': 'any', 'resources': [{'name': 'cpu', 'nominalQuota': '%d'%s}]}]}]}",
            plan->preempts_lower ? "LowerPriority" : "Never", reclaims[plan->reclaim], plan->quota,
            plan->in_cohort ? world_format(", 'borrowingLimit': '%d'", plan->borrowing_limit) : ""),
        "spec");
    tree_set_string(queue, plan->in_cohort ? "shared" : NULL, "spec", "cohortName");
    tree_set_string(add(list, KUEUE, "namespaces/default/localqueues", "LocalQueue", plan->name),
                    plan->name, "spec", "clusterQueue");
}

json_t *manifests_configuration(bool requeues)
{
    json_t *list = json_array();
    for (int index = 0; index < PLAN_CLUSTERS; index++)
        tree_set(add(list, FERRY, "workerclusters", "WorkerCluster", plan_clusters[index].name),
                 test_json("{'startTimeout': '%s', 'finishTimeout': '%s'}",
                           clock_format_duration(PLAN_START_TIMEOUT).text,
                           clock_format_duration(PLAN_FINISH_TIMEOUT).text),
                 "spec");
    add_cluster_set(list, "patient", "Wait");
    add_cluster_set(list, "eager", requeues ? "Requeue" : "Wait");
    tree_ensure(add(list, KUEUE, "resourceflavors", "ResourceFlavor", "any"), "spec");
    for (int value = 0; value < PLAN_PRIORITIES; value++)
        tree_set(add(list, KUEUE, "workloadpriorityclasses", "WorkloadPriorityClass",
                     world_format("priority-%d", value)),
                 json_integer(value), "value");
    for (int index = 0; index < PLAN_QUEUES; index++)
        add_queue(list, &plan_queues[index]);
    return list;
}
