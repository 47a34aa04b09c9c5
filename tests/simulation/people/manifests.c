#include "tests/simulation/people/manifests.h"

#include "common/model/marks.h"
#include "tests/simulation/cluster/kubelets.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

#define FERRY "ferry.dev/v1"
#define KUEUE "kueue.x-k8s.io/v1beta2"

static const char *pod_template(const struct job *job, int64_t duration, bool fails,
                                const char *restart_policy)
{
    return world_format(
        "{'metadata': {'annotations': {'" KUBELETS_DURATION "': '%lld', '" KUBELETS_EXIT_CODE
        "': '%d',"
        "   '" KUBELETS_STUBBORN "': '%d', '" KUBELETS_FRAGILE "': '%d'}},"
        " 'spec': {'restartPolicy': '%s', 'terminationGracePeriodSeconds': %d, 'containers': ["
        "   {'name': 'pytorch', 'image': '%s', 'resources': {'requests': {'cpu': '%d'}}}]}}",
        (long long)duration, fails, job->stubborn_for > 0, job->is_fragile, restart_policy,
        job->stubborn_for ? job->stubborn_for : 10, job->name, job->cpu_each);
}

static const char *role(const struct job *job, int replicas, int64_t duration, bool fails)
{
    const char *policy = job->replaces_pods ? "OnFailure" : "Never";
    return world_format("{'replicas': %d, 'restartPolicy': '%s', 'template': %s}", replicas, policy,
                        pod_template(job, duration, fails, policy));
}

/* With no completions, it is of one pod. */
static const char *batch_spec(const struct job *job, int pods, int completions, int64_t duration)
{
    return world_format("{'backoffLimit': %d, 'template': %s%s}", job->replaces_pods ? 3 : 0,
                        pod_template(job, duration, job->fails, "Never"),
                        completions ? world_format(", 'completionMode': 'Indexed',"
                                                   " 'parallelism': %d, 'completions': %d",
                                                   pods, completions)
                                    : "");
}

static const char *spec_of(const struct job *job)
{
    if (job->form == FORM_STAGED)
        return world_format("{'replicatedJobs': [{'name': 'first', 'template': {'spec': %s}},"
                            " {'name': 'second', 'template': {'spec': %s},"
                            "  'dependsOn': [{'name': 'first', 'status': 'Complete'}]}]}",
                            batch_spec(job, job->completions, job->completions, job->duration / 2),
                            batch_spec(job, job->pods, job->pods, job->duration / 2));
    if (job->form == FORM_ELASTIC)
        return world_format("{'elasticPolicy': {'minReplicas': %d, 'maxReplicas': %d},"
                            " 'pytorchReplicaSpecs': {'Worker': %s}}",
                            records_fewest_pods(job), records_most_pods(job),
                            role(job, job->pods, job->duration, job->fails));
    if (job->form == FORM_INDEXED || job->pods == 1)
        return batch_spec(job, job->pods, job->completions, job->duration);
    return world_format("{'pytorchReplicaSpecs': {'Master': %s, 'Worker': %s}}",
                        role(job, 1, job->duration, job->fails),
                        role(job, job->pods - 1, job->duration + job->worker_overtime, false));
}

static void annotate(json_t *annotations, const struct job *job)
{
    tree_set(annotations, json_sprintf("%d", job->max_recoveries), ANNOTATION_MAX_RECOVERIES);
    if (job->stall_timeout)
        tree_set_string(annotations, clock_format_duration(job->stall_timeout).text,
                        ANNOTATION_STALL_TIMEOUT);
    if (job->fewest_pods)
        tree_set_string(annotations, clock_format_duration(PLAN_RESIZE_INTERVAL).text,
                        ANNOTATION_RESIZE_INTERVAL);
    if (job->fewest_pods && job->form == FORM_INDEXED)
        tree_set(annotations, json_sprintf("%d", job->fewest_pods),
                 "kueue.x-k8s.io/job-min-parallelism");
}

json_t *manifests_job(const struct job *job)
{
    const struct job_kind *kind = records_kind_of(job);
    json_t *manifest = test_json("{'apiVersion': '%s', 'kind': '%s', 'spec': %s}",
                                 kind->api_version, kind->kind, spec_of(job));
    tree_set(manifest,
             test_json("{'name': '%s', 'labels': {'" LABEL_QUEUE "': '%s',"
                       " '" LABEL_PRIORITY_CLASS "': 'priority-%d'}}",
                       job->name, plan_queues[job->queue].name, job->priority),
             "metadata");
    annotate(tree_ensure(manifest, "metadata", "annotations"), job);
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

/* With NULL for `on_node_lost`, that follows `policy`. */
static void add_cluster_set(json_t *list, const char *name, const char *policy,
                            const char *on_node_lost)
{
    json_t *spec = test_json("{'clusters': [], 'onClusterLost': '%s', 'lostAfter': '%s'}", policy,
                             clock_format_duration(PLAN_LOST_AFTER).text);
    tree_set_string(spec, on_node_lost, "onNodeLost");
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
                 test_json("{'startTimeout': '%s', 'finishTimeout': '%s',"
                           " 'recoveryTimeout': '%s', 'maxGracePeriod': '%s'}",
                           clock_format_duration(PLAN_START_TIMEOUT).text,
                           clock_format_duration(PLAN_FINISH_TIMEOUT).text,
                           clock_format_duration(PLAN_RECOVERY_TIMEOUT).text,
                           clock_format_duration(PLAN_MAX_GRACE).text),
                 "spec");
    add_cluster_set(list, "patient", "Wait", NULL);
    add_cluster_set(list, "eager", requeues ? "Requeue" : "Wait", requeues ? NULL : "Requeue");
    tree_ensure(add(list, KUEUE, "resourceflavors", "ResourceFlavor", "any"), "spec");
    for (int value = 0; value < PLAN_PRIORITIES; value++)
        tree_set(add(list, KUEUE, "workloadpriorityclasses", "WorkloadPriorityClass",
                     world_format("priority-%d", value)),
                 json_integer(value), "value");
    for (int index = 0; index < PLAN_QUEUES; index++)
        add_queue(list, &plan_queues[index]);
    return list;
}
