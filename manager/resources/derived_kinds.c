/* Pod and Workload, which are never stored: manager/derived works them out from the jobs. */
#include "common/marks.h"
#include "common/text.h"
#include "manager/resources/behavior.h"

static void write_ready(struct buffer *text, const json_t *pod)
{
    size_t ready = 0;
    TREE_EACH_ITEM (status, tree_get(pod, "status", "containerStatuses"))
        ready += tree_is_true(status, "ready");
    buffer_format(text, "%zu/%zu", ready, json_array_size(tree_get(pod, "spec", "containers")));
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

static void write_pod_status(struct buffer *text, const json_t *pod)
{
    const json_t *status = tree_get(pod, "status");
    const char *phase = tree_string(status, "phase");
    const char *in_init = container_trouble(tree_get(status, "initContainerStatuses"));
    const char *in_main = container_trouble(tree_get(status, "containerStatuses"));
    if (*tree_string(status, "reason"))
        buffer_append_text(text, tree_string(status, "reason"));
    else if (*in_init)
        buffer_format(text, "Init:%s", in_init);
    else if (*in_main)
        buffer_append_text(text, in_main);
    else
        buffer_append_text(text, text_equal(phase, "Succeeded") ? "Completed" : phase);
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
