/* Pod and Workload, which are never stored: manager/derived works them out from the jobs. */
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/resources/behavior.h"

static bool is_sidecar(const json_t *container)
{
    return text_equal(tree_string(container, "restartPolicy"), "Always");
}

static const json_t *init_status(const json_t *pod, const json_t *container)
{
    return tree_find(tree_get(pod, "status", "initContainerStatuses"), "name",
                     tree_string(container, "name"));
}

static void write_ready(struct buffer *text, const json_t *pod)
{
    size_t ready = 0, all = json_array_size(tree_get(pod, "spec", "containers"));
    TREE_EACH_ITEM (status, tree_get(pod, "status", "containerStatuses"))
        ready += tree_is_true(status, "ready");
    TREE_EACH_ITEM (container, tree_get(pod, "spec", "initContainers")) {
        all += is_sidecar(container);
        ready += is_sidecar(container) && tree_is_true(init_status(pod, container), "ready");
    }
    buffer_format(text, "%zu/%zu", ready, all);
}

/* As kubectl shows the first init container that holds the pod up. False if none does. */
static bool write_init_status(struct buffer *text, const json_t *pod)
{
    TREE_EACH_ITEM (status, tree_get(pod, "status", "containerStatuses"))
        if (tree_get(status, "state", "terminated"))
            return false;
    const json_t *containers = tree_get(pod, "spec", "initContainers");
    TREE_EACH_ITEM (container, containers) {
        const json_t *state = tree_get(init_status(pod, container), "state");
        const char *reason =
            tree_string(state, tree_get(state, "waiting") ? "waiting" : "terminated", "reason");
        if (!state || tree_integer(state, -1, "terminated", "exitCode") == 0 ||
            (is_sidecar(container) && tree_get(state, "running")))
            continue;
        if (*reason && !text_equal(reason, "PodInitializing"))
            buffer_format(text, "Init:%s", reason);
        else
            buffer_format(text, "Init:%zu/%zu", container_index, json_array_size(containers));
        return true;
    }
    return false;
}

/* "" if no container waits or has failed. */
static const char *container_trouble(const json_t *statuses)
{
    TREE_EACH_ITEM (status, statuses) {
        if (tree_get(status, "state", "waiting"))
            return tree_string(status, "state", "waiting", "reason");
        if (tree_integer(status, 0, "state", "terminated", "exitCode") != 0)
            return tree_string(status, "state", "terminated", "reason");
    }
    return "";
}

/* `pod` is past its init containers, or has no node yet. */
static const char *main_status(const json_t *pod)
{
    const json_t *status = tree_get(pod, "status");
    const char *phase = tree_string(status, "phase");
    const char *trouble = container_trouble(tree_get(status, "containerStatuses"));
    if (tree_find(tree_get(status, "conditions"), "reason", "SchedulingGated"))
        return "SchedulingGated";
    return *trouble ? trouble : text_equal(phase, "Succeeded") ? "Completed" : phase;
}

static void write_pod_status(struct buffer *text, const json_t *pod)
{
    if (*tree_string(pod, "status", "reason"))
        buffer_append_text(text, tree_string(pod, "status", "reason"));
    else if (!write_init_status(text, pod))
        buffer_append_text(text, main_status(pod));
    if (tree_get(pod, "metadata", "annotations", ANNOTATION_STALE_SINCE))
        buffer_append_text(text, ",Stale");
}

static void write_restarts(struct buffer *text, const json_t *status)
{
    long long restarts = 0;
    const char *const lists[] = {"initContainerStatuses", "containerStatuses"};
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        TREE_EACH_ITEM (container, tree_get(status, lists[index]))
            restarts += tree_integer(container, 0, "restartCount");
    buffer_format(text, "%lld", restarts);
}

static const struct column pod_columns[] = {
    NAME_COLUMN,
    {"Ready", "How many of its containers are ready", .write = write_ready},
    {"Status", "Its phase, or what is wrong with it", .write = write_pod_status},
    {"Restarts", "Of all its containers", TREE_PATH("status"), .write = write_restarts},
    AGE_COLUMN,
    {"Cluster", "Where it is", .path = TREE_PATH("metadata", "labels", LABEL_CLUSTER)},
    {"IP", "Its address on that cluster", TREE_PATH("status", "podIP"), .flags = COLUMN_WIDE},
    {"Node", "Its node on that cluster", TREE_PATH("spec", "nodeName"), .flags = COLUMN_WIDE},
    {"Message", "The worker's warning", TREE_PATH("status", "message"), .flags = COLUMN_WIDE},
    {0},
};

static const struct resource_behavior pod_behavior = {.columns = pod_columns};

const struct resource pod_resource = {
    IN_CORE_GROUP("pods"), .kind = "Pod",   .singular = "pod",         .short_names = NAMES("po"),
    .namespaced = true,    .derived = true, .behavior = &pod_behavior, .has_status = true,
};

static void write_admitted(struct buffer *text, const json_t *conditions)
{
    buffer_append_text(text, tree_string(tree_find(conditions, "type", "Admitted"), "status"));
}

static void write_finished(struct buffer *text, const json_t *conditions)
{
    buffer_append_text(text, tree_string(tree_find(conditions, "type", "Finished"), "status"));
}

static const struct column workload_columns[] = {
    NAME_COLUMN,
    {"Queue", "Its LocalQueue", .path = TREE_PATH("spec", "queueName")},
    {"Reserved in", "The ClusterQueue that is charged for it",
     .path = TREE_PATH("status", "admission", "clusterQueue")},
    {"Admitted", "Whether it has been placed", TREE_PATH("status", "conditions"),
     .write = write_admitted},
    {"Finished", "Whether it has ended", TREE_PATH("status", "conditions"),
     .write = write_finished},
    AGE_COLUMN,
    {"Cluster", "Where it was placed", TREE_PATH("status", "clusterName"), .flags = COLUMN_WIDE},
    {0},
};

static void downgrade_workload(json_t *workload)
{
    json_t *spec = tree_get(workload, "spec");
    const json_t *class = tree_get(spec, "priorityClassRef");
    if (!class)
        return;
    tree_set_string(spec, tree_string(class, "name"), "priorityClassName");
    tree_set_string(spec, "kueue.x-k8s.io/workloadpriorityclass", "priorityClassSource");
    tree_remove(spec, "priorityClassRef");
}

static const struct resource_behavior workload_behavior = {.downgrade = downgrade_workload,
                                                           .columns = workload_columns};

const struct resource workload_resource = {
    IN_KUEUE_GROUP("workloads"),
    .kind = "Workload",
    .singular = "workload",
    .short_names = NAMES("wl", "kwl", "kueueworkload", "kueueworkloads"),
    .namespaced = true,
    .has_status = true,
    .derived = true,
    .behavior = &workload_behavior,
};
