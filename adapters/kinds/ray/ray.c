/* An adapter's `details` is the path of the cluster. */
#include "adapters/kinds/ray/ray.h"

#include <string.h>
#include <sys/param.h>

#include "adapters/comparison.h"
#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/ray/ray_groups.h"
#include "adapters/kinds/ray/ray_pods.h"
#include "adapters/kinds/ray/ray_status.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "adapters/status.h"
#include "common/base/text.h"

/* KubeRay adds to these names to make those of services and clusters. */
enum {
    LONGEST_CLUSTER_NAME = 53,
    LONGEST_JOB_NAME = 47
};

static const struct field head_fields[] = {
    POD_TEMPLATE_FIELD("template", FIELD_REQUIRED),
    {"rayStartParams", FIELD_STRING, .flags = FIELD_MAP},
    {.name = "enableIngress"},
    {.name = "headService"},
    {.name = "ingressOptions"},
    {.name = "labels"},
    {.name = "resources"},
    {.name = "serviceType"},
    {0},
};

static const struct field group_fields[] = {
    {"groupName", FIELD_STRING, FIELD_REQUIRED, .form = NAME_LABEL_VALUE},
    POD_TEMPLATE_FIELD("template", FIELD_REQUIRED),
    {"replicas", FIELD_INTEGER, .maximum = POD_LIMIT},
    {"minReplicas", FIELD_INTEGER, .maximum = POD_LIMIT},
    {"maxReplicas", .type = FIELD_INTEGER},
    {"numOfHosts", FIELD_INTEGER, .minimum = 1, .maximum = POD_LIMIT},
    {"rayStartParams", FIELD_STRING, .flags = FIELD_MAP},
    {"suspend", .type = FIELD_BOOLEAN},
    {.name = "idleTimeoutSeconds"},
    {.name = "labels"},
    {.name = "priority"},
    {.name = "resources"},
    {.name = "scaleStrategy"},
    {0},
};

static int check_cluster(json_t *spec, const char *path, struct findings *findings,
                         struct error *error)
{
    TREE_EACH_ITEM (group, tree_get(spec, "workerGroupSpecs")) {
        if (tree_integer(group, 0, "minReplicas") > tree_integer(group, INT32_MAX, "maxReplicas"))
            return error_field(error, path, "the group %s has minReplicas above maxReplicas",
                               tree_string(group, "groupName"));
        if (ray_groups_is_pinned(spec, group))
            findings_warn(findings,
                          "%s.workerGroupSpecs[%zu] keeps the replicas that it starts with: Ferry "
                          "does not autoscale a group with numOfHosts above 1",
                          path, group_index);
    }
    return 0;
}

static const struct field autoscaler_fields[] = {
    {"resources", FIELD_OBJECT, .members = pod_template_resources_fields},
    {0},
};

static const struct field cluster_fields[] = {
    {"headGroupSpec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING, .members = head_fields},
    {"workerGroupSpecs", FIELD_OBJECT, FIELD_LIST | FIELD_EVOLVING, .members = group_fields},
    {"enableInTreeAutoscaling", .type = FIELD_BOOLEAN},
    {"managedBy", .type = FIELD_STRING},
    {"suspend", .type = FIELD_BOOLEAN},
    {"rayVersion", .type = FIELD_STRING},
    {.name = "authOptions"},
    {"autoscalerOptions", FIELD_OBJECT, FIELD_OPEN, .members = autoscaler_fields},
    {.name = "gcsFaultToleranceOptions"},
    {.name = "headServiceAnnotations"},
    {.name = "historyServerOptions"},
    {.name = "networkPolicy"},
    {.name = "tlsOptions"},
    {.name = "upgradeStrategy"},
    {0},
};

static const struct field job_fields[] = {
    {"rayClusterSpec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING, cluster_fields,
     .check = check_cluster},
    {"submissionMode", FIELD_STRING,
     .choices = FIELD_CHOICES("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode")},
    POD_TEMPLATE_FIELD("submitterPodTemplate", 0),
    {"activeDeadlineSeconds", FIELD_INTEGER, .minimum = 1},
    {"backoffLimit", .type = FIELD_INTEGER},
    {"clusterSelector", .type = FIELD_OBJECT},
    {"deletionStrategy", FIELD_OBJECT, FIELD_IGNORED,
     .note = "the cluster is shut down when the job ends"},
    {"deletionPolicy", FIELD_ANY, FIELD_IGNORED,
     .note = "the cluster is shut down when the job ends"},
    {"entrypoint", .type = FIELD_STRING},
    {"managedBy", .type = FIELD_STRING},
    {"shutdownAfterJobFinishes", .type = FIELD_BOOLEAN},
    {"suspend", .type = FIELD_BOOLEAN},
    {"ttlSecondsAfterFinished", FIELD_INTEGER, .minimum = 0},
    {.name = "entrypointNumCpus"},
    {.name = "entrypointNumGpus"},
    {.name = "entrypointResources"},
    {.name = "jobId"},
    {.name = "metadata"},
    {.name = "preRunningDeadlineSeconds"},
    {.name = "runtimeEnvYAML"},
    {.name = "submitterConfig"},
    {0},
};

static int check_name(const char *name, size_t longest, struct error *error)
{
    if (strlen(name) > longest)
        return error_field(error, "metadata.name", "may have at most %zu characters", longest);
    return name_check(NAME_DNS_1035, name, "metadata.name", error);
}

static int validate_cluster(const struct adapter *adapter, json_t *job, const char *name,
                            struct findings *findings, struct error *error)
{
    (void)adapter;
    static const struct field spec = {"spec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING,
                                      cluster_fields, .check = check_cluster};
    if (check_name(name, LONGEST_CLUSTER_NAME, error) < 0)
        return -1;
    return fields_check_member(job, "", &spec, findings, error);
}

static int validate_job(const struct adapter *adapter, json_t *job, const char *name,
                        struct findings *findings, struct error *error)
{
    (void)adapter;
    static const struct field spec = {"spec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING,
                                      .members = job_fields};
    if (json_object_size(tree_get(job, "spec", "clusterSelector")) > 0)
        return error_field(error, "spec.clusterSelector",
                           "is not supported: a queued job needs its own rayClusterSpec");
    if (check_name(name, LONGEST_JOB_NAME, error) < 0 ||
        fields_check_member(job, "", &spec, findings, error) < 0)
        return -1;
    if (!tree_is_true(job, "spec", "shutdownAfterJobFinishes") ||
        tree_integer(job, 0, "spec", "ttlSecondsAfterFinished") > 0)
        findings_warn(findings, "the Ray cluster is shut down as soon as the job ends, to free its "
                                "quota, whatever spec.shutdownAfterJobFinishes and "
                                "spec.ttlSecondsAfterFinished say");
    return 0;
}

static int check_job_runnable(const struct adapter *adapter, const json_t *job, struct error *error)
{
    (void)adapter;
    if (text_equal(tree_string(job, "spec", "submissionMode"), "InteractiveMode"))
        return error_field(
            error, "spec.submissionMode",
            "InteractiveMode is not supported: it waits for an edit of spec.jobId, and "
            "a placed job cannot be edited; give an entrypoint, or submit a RayCluster");
    return 0;
}

static void write_cluster_defaults(const struct adapter *adapter, json_t *spec)
{
    (void)adapter;
    comparison_fill(tree_get(spec, "networkPolicy"), "{\"mode\":\"DenyAll\"}");
    TREE_EACH_ITEM (group, tree_get(spec, "workerGroupSpecs"))
        comparison_fill(group, "{\"replicas\":0,\"minReplicas\":0,\"maxReplicas\":2147483647,"
                               "\"numOfHosts\":1,\"priority\":0}");
}

static void write_job_defaults(const struct adapter *adapter, json_t *spec)
{
    comparison_fill(spec, "{\"submissionMode\":\"K8sJobMode\",\"backoffLimit\":0,"
                          "\"ttlSecondsAfterFinished\":0}");
    TREE_EACH_ITEM (rule, tree_get(spec, "deletionStrategy", "deletionRules"))
        comparison_fill(rule, "{\"condition\":{\"ttlSeconds\":0}}");
    write_cluster_defaults(adapter, tree_get(spec, "rayClusterSpec"));
}

static void list_cluster_pod_sets(const struct adapter *adapter, const json_t *job,
                                  struct pod_sets *sets)
{
    const char *path = adapter->details;
    const json_t *cluster = path_get(job, path);
    const struct operator_port metrics = {"metrics", 8080};
    struct pod_set *head =
        pod_sets_add(sets, "head", tree_get(cluster, "headGroupSpec", "template"), 1,
                     "%s.headGroupSpec.template", path);
    head->port = metrics;
    TREE_EACH_ITEM (group, tree_get(cluster, "workerGroupSpecs")) {
        struct pod_set *set =
            pod_sets_add(sets, tree_string(group, "groupName"), tree_get(group, "template"), 0,
                         "%s.workerGroupSpecs[%zu].template", path, group_index);
        set->holder = group;
        set->port = metrics;
        ray_groups_size(cluster, set);
        sets->elastic |= set->scales_itself;
    }
}

static bool has_submitter_pod(const json_t *job)
{
    const char *mode = tree_string(job, "spec", "submissionMode");
    return !*mode || text_equal(mode, "K8sJobMode");
}

static void list_job_pod_sets(const struct adapter *adapter, const json_t *job,
                              struct pod_sets *sets)
{
    list_cluster_pod_sets(adapter, job, sets);
    if (!has_submitter_pod(job))
        return;
    struct pod_set *set =
        pod_sets_add(sets, "submitter", tree_get(job, "spec", "submitterPodTemplate"), 1,
                     "spec.submitterPodTemplate");
    set->part = POD_SET_HELPER;
    set->starts_later = true;
}

/* Written out, the submitter can be stamped and confined like any other pod. */
static void complete_job(json_t *job)
{
    if (!has_submitter_pod(job) || tree_get(job, "spec", "submitterPodTemplate"))
        return;
    const json_t *head = tree_get(job, "spec", "rayClusterSpec", "headGroupSpec", "template");
    tree_set(job,
             json_pack("{s:s, s:o*, s:[o]}", "restartPolicy", "Never", "imagePullSecrets",
                       json_deep_copy(tree_get(head, "spec", "imagePullSecrets")), "containers",
                       ray_submitter_container(head)),
             "spec", "submitterPodTemplate", "spec");
}

/* The head is one node, and the first group has the rest. */
static int scale(const struct adapter *adapter, json_t *job, int64_t nodes, struct error *error)
{
    (void)error;
    if (!path_get(job, adapter->details))
        path_set(job, adapter->details, json_object());
    json_t *cluster = path_get(job, adapter->details);
    const json_t *head = tree_ensure(cluster, "headGroupSpec", "template");
    if (nodes > 1 && json_array_size(tree_get(cluster, "workerGroupSpecs")) == 0)
        json_array_append_new(
            path_ensure_array(cluster, "workerGroupSpecs"),
            json_pack("{s:s, s:o*}", "groupName", "workers", "template", json_deep_copy(head)));
    json_t *group = json_array_get(tree_get(cluster, "workerGroupSpecs"), 0);
    int64_t hosts = MAX(1, pod_sets_read_count(group, "numOfHosts", 1));
    if (nodes > 0 && (nodes - 1) % hosts != 0)
        return error_set(error, ERROR_INVALID,
                         "the nodes besides the head must be a multiple of numOfHosts");
    if (nodes > 0)
        ray_groups_fix_size(group, (nodes - 1) / hosts);
    return 0;
}

static int finish_cluster_mirror(const struct adapter *adapter, const struct mirror_draft *draft,
                                 struct error *error)
{
    (void)error;
    json_t *cluster = path_get(draft->mirror, adapter->details);
    /* KubeRay requires rayStartParams before 1.4. */
    tree_ensure(cluster, "headGroupSpec", "rayStartParams");
    POD_SETS_EACH (set, draft->sets) {
        if (!set->holder)
            continue;
        ray_groups_bound(set);
        tree_ensure(set->holder, "rayStartParams");
    }
    return 0;
}

static int finish_job_mirror(const struct adapter *adapter, const struct mirror_draft *draft,
                             struct error *error)
{
    json_t *spec = tree_get(draft->mirror, "spec");
    tree_set(spec, json_true(), "shutdownAfterJobFinishes");
    tree_remove(spec, "ttlSecondsAfterFinished");
    tree_remove(spec, "deletionPolicy");
    tree_remove(spec, "deletionStrategy");
    tree_remove(spec, "rayClusterSpec", "managedBy");
    tree_remove(spec, "rayClusterSpec", "suspend");
    return finish_cluster_mirror(adapter, draft, error);
}

/* With DELETE_RAYJOB_CR_AFTER_JOB_FINISHES, KubeRay shuts a cluster down by deleting its RayJob.
 * shutdownAfterJobFinishes stays true, because a worker's Kueue insists on it. */
static void postpone_shutdown(json_t *mirror)
{
    tree_set(mirror, json_integer(INT32_MAX), "spec", "ttlSecondsAfterFinished");
}

static json_t *child_cluster(const json_t *mirror)
{
    const char *name = tree_string(mirror, "status", "rayClusterName");
    if (!*name)
        return NULL;
    return json_pack("{s:s, s:s, s:s}", "apiVersion", ray_cluster_adapter.kind.api_version,
                     "plural", ray_cluster_adapter.kind.plural, "name", name);
}

static json_t *leftover_cluster(const json_t *mirror)
{
    return tree_integer(mirror, 0, "spec", "ttlSecondsAfterFinished") == 0 ? NULL
                                                                           : child_cluster(mirror);
}

/* A RayJob's groups are only the pattern for the cluster of its next try. */
static void resize(const struct adapter *adapter, json_t *mirror, const struct pod_set *set,
                   int64_t count, const struct pod_list *pods)
{
    (void)mirror;
    ray_groups_set_ceiling(set->holder, count);
    if (adapter == &ray_cluster_adapter)
        ray_groups_dismiss(set, count, pods);
}

static const struct adapter_kind *submitter_kind(const json_t *mirror)
{
    return has_submitter_pod(mirror) ? &batch_job_adapter.kind : NULL;
}

static void count_cluster_pods(const struct adapter *adapter, const json_t *mirror,
                               enum job_state state, json_t *status)
{
    (void)state;
    struct pod_sets sets = {0};
    list_cluster_pod_sets(adapter, mirror, &sets);
    int64_t workers = pod_sets_total(&sets) - 1;
    tree_set_string(status, "ready", "state");
    status_set_count(status, "desiredWorkerReplicas", workers);
    status_set_count(status, "availableWorkerReplicas", workers);
    status_set_count(status, "readyWorkerReplicas", workers);
}

static void count_job_pods(const struct adapter *adapter, const json_t *mirror,
                           enum job_state state, json_t *status)
{
    count_cluster_pods(adapter, mirror, state, tree_ensure(status, "rayClusterStatus"));
    tree_set_string(status, "RUNNING", "jobStatus");
    status_set_count(status, "succeeded", state == JOB_SUCCEEDED);
    status_set_count(status, "failed", state == JOB_FAILED);
}

static const struct adapter_operations cluster_operations = {
    .validate = validate_cluster,
    .pod_sets = list_cluster_pod_sets,
    .scale = scale,
    .observe = ray_observe_cluster,
    .translate = ray_translate_cluster,
    .write_defaults = write_cluster_defaults,
    .add_to_pod = ray_add_to_pod,
    .label_pods = ray_label_pods,
    .made_objects = ray_list_made_objects,
    .count_pods = count_cluster_pods,
    .finish_mirror = finish_cluster_mirror,
    .resize = resize,
    .sort_for_dismissal = ray_groups_sort_for_dismissal,
};

const struct adapter ray_cluster_adapter = {
    ADAPTER_KIND("ray.io", "v1", "RayCluster", "rayclusters", "raycluster", false),
    &cluster_operations,
    "spec",
    .suspend = "spec.suspend",
    .managed_by = "spec.managedBy",
    .endless = true,
    .resizes = true,
};

static const struct adapter_operations job_operations = {
    .validate = validate_job,
    .pod_sets = list_job_pod_sets,
    .scale = scale,
    .observe = ray_observe_job,
    .translate = ray_translate_job,
    .check_runnable = check_job_runnable,
    .write_defaults = write_job_defaults,
    .add_to_pod = ray_add_to_pod,
    .label_pods = ray_label_pods,
    .count_pods = count_job_pods,
    .complete = complete_job,
    .finish_mirror = finish_job_mirror,
    .postpone_cleanup = postpone_shutdown,
    .leftover = leftover_cluster,
    .namesake = submitter_kind,
    .resize = resize,
    .sort_for_dismissal = ray_groups_sort_for_dismissal,
    .resized_child = child_cluster,
};

/* Its ttlSecondsAfterFinished is about the cluster, not about the RayJob. */
const struct adapter ray_job_adapter = {
    ADAPTER_KIND("ray.io", "v1", "RayJob", "rayjobs", "rayjob", false),
    &job_operations,
    "spec.rayClusterSpec",
    .suspend = "spec.suspend",
    .managed_by = "spec.managedBy",
    .deadline = "spec.activeDeadlineSeconds",
    .entrypoint = "spec.entrypoint",
    .serving_pod_set = "*",
    .resizes = true,
};
