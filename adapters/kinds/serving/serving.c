/* An adapter's `details` is the condition that says that it is serving. */
#include "adapters/kinds/serving/serving.h"

#include <inttypes.h>
#include <sys/param.h>

#include "adapters/comparison.h"
#include "adapters/pod_labels.h"
#include "adapters/pod_template.h"
#include "adapters/status.h"
#include "common/base/text.h"
#include "common/model/marks.h"

static void translate(const struct adapter *adapter, const json_t *origin,
                      const struct adapter_view *view, json_t *status)
{
    const struct status_edit edit = {status, view, .update_times = adapter->kind.built_in};
    if (view->remote && (view->state == JOB_PLACED || view->state == JOB_RUNNING)) {
        status_copy_members(&edit);
        TREE_EACH_ITEM (condition, tree_get(view->remote, "conditions"))
            status_copy_condition(&edit, condition);
    } else {
        status_clear_members(&edit);
        TREE_EACH_ITEM (condition, tree_get(origin, "status", "conditions"))
            status_retract(&edit, tree_string(condition, "type"), "NoPods", "No pod is serving.");
        status_deny(&edit, adapter->details, job_state_name(view->state), "No pod is serving.");
    }
    /* An API server does not let this fall, as it would with a new mirror. */
    tree_set(status, json_deep_copy(tree_get(origin, "status", "collisionCount")),
             "collisionCount");
    /* `kubectl rollout status` waits for it. */
    status_set_count(status, "observedGeneration",
                     tree_integer(origin, 0, "metadata", "generation"));
}

static void count_ready(const struct adapter *adapter, const json_t *mirror, enum job_state state,
                        json_t *status)
{
    (void)mirror;
    (void)state;
    tree_set(status, json_pack("[{s:s, s:s}]", "type", adapter->details, "status", "True"),
             "conditions");
}

/* Deployment */

static const struct field deployment_fields[] = {
    POD_TEMPLATE_FIELD("template", FIELD_REQUIRED),
    {"selector", FIELD_OBJECT, .flags = FIELD_REQUIRED},
    {"replicas", FIELD_INTEGER, .maximum = POD_LIMIT},
    {"minReadySeconds", .type = FIELD_INTEGER},
    {"paused", .type = FIELD_BOOLEAN},
    {"progressDeadlineSeconds", .type = FIELD_INTEGER},
    {"revisionHistoryLimit", .type = FIELD_INTEGER},
    {"strategy", .type = FIELD_OBJECT},
    {0},
};

static int validate_deployment(const struct adapter *adapter, json_t *job, const char *name,
                               struct findings *findings, struct error *error)
{
    (void)adapter;
    static const struct field field = {"spec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING,
                                       .members = deployment_fields};
    if (name_check(NAME_DNS_SUBDOMAIN, name, "metadata.name", error) < 0 ||
        fields_check_member(job, "", &field, findings, error) < 0)
        return -1;
    const json_t *template = tree_get(job, "spec", "template");
    TREE_EACH_MEMBER (key, value, tree_get(job, "spec", "selector", "matchLabels"))
        if (!tree_equal(value, tree_get(template, "metadata", "labels", key)))
            return error_field(error, "spec.selector", "does not match the template's label %s",
                               key);
    const char *policy = tree_string(template, "spec", "restartPolicy");
    if (*policy && !text_equal(policy, "Always"))
        return error_field(error, "spec.template.spec.restartPolicy", "must be Always");
    /* `kubectl describe` crashes without it. */
    comparison_fill(tree_get(job, "spec"), "{\"replicas\":1}");
    return 0;
}

static int check_deployment_runnable(const struct adapter *adapter, const json_t *job,
                                     struct error *error)
{
    (void)adapter;
    if (tree_is_true(job, "spec", "paused"))
        return error_field(error, "spec.paused",
                           "a paused Deployment makes no pods; to keep it waiting, give it the "
                           "annotation " ANNOTATION_HOLD);
    return 0;
}

static void write_deployment_defaults(const struct adapter *adapter, json_t *spec)
{
    (void)adapter;
    comparison_fill(spec,
                    "{\"replicas\":1,\"revisionHistoryLimit\":10,\"progressDeadlineSeconds\":600,"
                    "\"strategy\":{\"type\":\"RollingUpdate\",\"rollingUpdate\":"
                    "{\"maxSurge\":\"25%\",\"maxUnavailable\":\"25%\"}},"
                    "\"template\":{\"spec\":{\"restartPolicy\":\"Always\"}}}");
}

static void list_deployment_pods(const struct adapter *adapter, const json_t *job,
                                 struct pod_sets *sets)
{
    (void)adapter;
    pod_sets_add(sets, "main", tree_get(job, "spec", "template"),
                 pod_sets_read_count(tree_get(job, "spec"), "replicas", 1), "spec.template");
}

static int scale_deployment(const struct adapter *adapter, json_t *job, int64_t nodes,
                            struct error *error)
{
    (void)adapter;
    (void)error;
    json_t *template = tree_ensure(job, "spec", "template");
    if (!tree_get(job, "spec", "selector")) {
        json_t *labels = tree_ensure(template, "metadata", "labels");
        if (json_object_size(labels) == 0)
            tree_set_string(labels, tree_string(job, "metadata", "name"), "app");
        tree_set(job, json_deep_copy(labels), "spec", "selector", "matchLabels");
    }
    if (nodes > 0)
        tree_set(job, json_integer(nodes), "spec", "replicas");
    return 0;
}

static struct adapter_observation observe_deployment(const struct adapter *adapter,
                                                     const json_t *status)
{
    (void)adapter;
    int64_t ready = tree_integer(status, 0, "readyReplicas");
    bool is_ready = ready > 0 && ready >= tree_integer(status, 0, "replicas");
    return status_observation(is_ready ? JOB_RUNNING : JOB_PLACED,
                              status_condition(status, "ReplicaFailure"));
}

static void count_deployment_pods(const struct adapter *adapter, const json_t *mirror,
                                  enum job_state state, json_t *status)
{
    static const char *const counts[] = {"replicas", "updatedReplicas", "readyReplicas",
                                         "availableReplicas"};
    for (size_t index = 0; index < COUNT_OF(counts); index++)
        status_set_count(status, counts[index], tree_integer(mirror, 1, "spec", "replicas"));
    count_ready(adapter, mirror, state, status);
}

/* The hash takes in the stamp, which no other job has. */
static void label_deployment_pods(const struct adapter *adapter, const json_t *job,
                                  const struct pod_set *set, struct pod_labels *labels)
{
    (void)adapter;
    (void)job;
    (void)set;
    pod_labels_put(labels, POD_LABEL_OWN, "pod-template-hash", POD_LABEL_UNKNOWN);
}

static const struct adapter_operations deployment_operations = {
    .validate = validate_deployment,
    .check_runnable = check_deployment_runnable,
    .pod_sets = list_deployment_pods,
    .label_pods = label_deployment_pods,
    .scale = scale_deployment,
    .observe = observe_deployment,
    .translate = translate,
    .write_defaults = write_deployment_defaults,
    .count_pods = count_deployment_pods,
};

const struct adapter deployment_adapter = {
    ADAPTER_KIND("apps", "v1", "Deployment", "deployments", "deployment", true),
    &deployment_operations,
    "Available",
    .endless = true,
};

/* Knative Service */

#define KNATIVE_CONTAINER "user-container"

/* Each bound has two spellings. */
static const char *const min_scale[] = {"autoscaling.knative.dev/min-scale",
                                        "autoscaling.knative.dev/minScale"};
static const char *const max_scale[] = {"autoscaling.knative.dev/max-scale",
                                        "autoscaling.knative.dev/maxScale"};

/* 0 if it is not set, and -1 if it is not a count. */
static int64_t read_scale(const json_t *job, const char *const *keys)
{
    const json_t *annotations = tree_get(job, "spec", "template", "metadata", "annotations");
    const char *text = tree_string(annotations, keys[tree_get(annotations, keys[0]) ? 0 : 1]);
    int64_t scale = 0;
    bool is_count = !*text || (text_to_integer(text, &scale) && scale >= 0 && scale <= INT32_MAX);
    return is_count ? scale : -1;
}

static void write_scale(json_t *job, const char *const *keys, int64_t scale)
{
    json_t *annotations = tree_ensure(job, "spec", "template", "metadata", "annotations");
    tree_set(annotations, json_sprintf("%" PRId64, scale), keys[0]);
    tree_remove(annotations, keys[1]);
}

static int validate_service(const struct adapter *adapter, json_t *job, const char *name,
                            struct findings *findings, struct error *error)
{
    (void)adapter;
    static const struct field fields[] = {
        POD_TEMPLATE_FIELD("template", FIELD_REQUIRED),
        {"traffic", FIELD_OBJECT, .flags = FIELD_LIST},
        {0},
    };
    static const struct field field = {"spec", FIELD_OBJECT, FIELD_REQUIRED, .members = fields};
    /* Knative's own defaults. */
    const json_t *containers = tree_get(job, "spec", "template", "spec", "containers");
    TREE_EACH_ITEM (container, containers)
        if (!*tree_string(container, "name"))
            tree_set(container,
                     json_array_size(containers) == 1
                         ? json_string(KNATIVE_CONTAINER)
                         : json_sprintf(KNATIVE_CONTAINER "-%zu", container_index),
                     "name");
    if (name_check(NAME_DNS_1035, name, "metadata.name", error) < 0 ||
        fields_check_member(job, "", &field, findings, error) < 0)
        return -1;
    int64_t least = read_scale(job, min_scale);
    int64_t most = read_scale(job, max_scale);
    if (least < 0 || most < 0 || (most > 0 && least > most))
        return error_field(error, "spec.template.metadata.annotations",
                           "min-scale and max-scale must be whole numbers, in that order");
    if (most == 0)
        findings_warn(findings,
                      "without the annotation %s, the service is limited to %" PRId64 " pods",
                      max_scale[0], MAX(1, least));
    return 0;
}

static void write_service_defaults(const struct adapter *adapter, json_t *spec)
{
    (void)adapter;
    comparison_fill(spec,
                    "{\"traffic\":[{\"latestRevision\":true,\"percent\":100}],"
                    "\"template\":{\"spec\":{\"containerConcurrency\":0,\"timeoutSeconds\":300}}}");
}

static void list_service_pods(const struct adapter *adapter, const json_t *job,
                              struct pod_sets *sets)
{
    (void)adapter;
    int64_t least = read_scale(job, min_scale);
    struct pod_set *set =
        pod_sets_add(sets, "main", tree_get(job, "spec", "template"),
                     MAX(MAX(1, least), read_scale(job, max_scale)), "spec.template");
    set->main_container = KNATIVE_CONTAINER;
    set->minimum_count = MAX(1, least);
    /* It may have no pod until a request comes. */
    set->starts_later = least <= 0;
}

static int scale_service(const struct adapter *adapter, json_t *job, int64_t nodes,
                         struct error *error)
{
    (void)adapter;
    (void)error;
    tree_ensure(job, "spec", "template");
    if (nodes > 0)
        write_scale(job, min_scale, nodes);
    if (nodes > MAX(0, read_scale(job, max_scale)))
        write_scale(job, max_scale, nodes);
    return 0;
}

static int finish_service_mirror(const struct adapter *adapter, const struct mirror_draft *draft,
                                 struct error *error)
{
    (void)adapter;
    (void)error;
    write_scale(draft->mirror, max_scale, draft->sets->items[0].count);
    return 0;
}

static struct adapter_observation observe_service(const struct adapter *adapter,
                                                  const json_t *status)
{
    if (status_condition(status, adapter->details))
        return status_observation(JOB_RUNNING, NULL);
    return status_observation(JOB_PLACED,
                              tree_find(tree_get(status, "conditions"), "type", adapter->details));
}

static void label_service_pods(const struct adapter *adapter, const json_t *job,
                               const struct pod_set *set, struct pod_labels *labels)
{
    (void)adapter;
    (void)set;
    const char *name = tree_string(job, "metadata", "name");
    pod_labels_put(labels, POD_LABEL_OWN, "serving.knative.dev/service", name);
    pod_labels_put(labels, POD_LABEL_OWN, "serving.knative.dev/configuration", name);
    pod_labels_put(labels, POD_LABEL_OWN, "serving.knative.dev/revision", POD_LABEL_UNKNOWN);
}

static const struct adapter_operations service_operations = {
    .validate = validate_service,
    .pod_sets = list_service_pods,
    .label_pods = label_service_pods,
    .scale = scale_service,
    .observe = observe_service,
    .translate = translate,
    .write_defaults = write_service_defaults,
    .count_pods = count_ready,
    .finish_mirror = finish_service_mirror,
};

const struct adapter knative_service_adapter = {
    ADAPTER_KIND("serving.knative.dev", "v1", "Service", "services", "service", false),
    &service_operations,
    "Ready",
    .endless = true,
    .may_refuse_affinity = true,
};
