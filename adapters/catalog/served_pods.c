#include "adapters/served_pods.h"

#include <string.h>

#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/ray/ray.h"
#include "adapters/workload.h"
#include "common/base/text.h"
#include "common/model/marks.h"

struct served_pod {
    const struct adapter_kind *kind;
    const json_t *job;
    const char *job_name;
    const char *set;
    const char *name;
    json_t *labels;
};

json_t *served_pods_templates(const struct adapter *adapter, const json_t *job,
                              const json_t *related)
{
    json_t *templates = json_array();
    struct pod_sets sets;
    struct error ignored;
    json_auto_t *workload = workload_read(adapter, job, related, &sets, &ignored);
    if (!workload)
        return templates;
    POD_SETS_EACH (set, &sets)
        json_array_append_new(templates,
                              json_pack("{ss sI sI sO*}", "name", set->name, "count",
                                        (json_int_t)set->count, "minCount",
                                        (json_int_t)set->minimum_count, "template", set->template));
    return templates;
}

/* Sets the label to N, if the pod is called PREFIX-N or PREFIX-N-REST. */
static void label_index(const struct served_pod *pod, const char *prefix, const char *label)
{
    if (!text_starts_with(pod->name, prefix) || pod->name[strlen(prefix)] != '-')
        return;
    const char *index = pod->name + strlen(prefix) + 1;
    size_t length = strspn(index, "0123456789");
    if (length > 0 && (!index[length] || index[length] == '-'))
        tree_set(pod->labels, json_stringn(index, length), label);
}

static void label_batch_job(const struct served_pod *pod)
{
    const char *uid = tree_string(pod->job, "metadata", "uid");
    tree_set_string(pod->labels, uid, "controller-uid");
    tree_set_string(pod->labels, uid, "batch.kubernetes.io/controller-uid");
    if (text_equal(tree_string(pod->job, "spec", "completionMode"), "Indexed"))
        label_index(pod, pod->job_name, BATCH_JOB_INDEX);
}

static void label_kubeflow(const struct served_pod *pod)
{
    SCOPED_FREE char *prefix = text_format("%s-%s", pod->job_name, pod->set);
    tree_set(pod->labels, json_sprintf("%s-controller", pod->kind->singular),
             "training.kubeflow.org/operator-name");
    tree_set_string(pod->labels, pod->set, "training.kubeflow.org/replica-type");
    label_index(pod, prefix, "training.kubeflow.org/replica-index");
    if (text_equal(pod->set, "master") || text_equal(pod->set, "chief"))
        tree_set_string(pod->labels, "master", "training.kubeflow.org/job-role");
}

static void label_job_set(const struct served_pod *pod)
{
    SCOPED_FREE char *prefix = text_format("%s-%s", pod->job_name, pod->set);
    tree_set_string(pod->labels, pod->set, "jobset.sigs.k8s.io/replicatedjob-name");
    label_index(pod, prefix, "jobset.sigs.k8s.io/job-index");
    const char *job_index = tree_string(pod->labels, "jobset.sigs.k8s.io/job-index");
    if (!*job_index)
        return;
    SCOPED_FREE char *child = text_format("%s-%s", prefix, job_index);
    tree_set_string(pod->labels, child, "job-name");
    tree_set_string(pod->labels, child, "batch.kubernetes.io/job-name");
    /* A simulated pod has only one number. Kubeflow's SDK fails on a pod without this label. */
    label_index(pod, text_equal(pod->name, child) ? prefix : child, BATCH_JOB_INDEX);
}

static void label_ray(const struct served_pod *pod)
{
    if (text_equal(pod->set, "submitter")) {
        tree_set_string(pod->labels, pod->job_name, "job-name");
        return;
    }
    bool is_head = text_equal(pod->set, "head");
    const char *cluster = pod->kind == &ray_cluster_adapter.kind
                              ? pod->job_name
                              : json_string_value(tree_get(pod->job, "status", "rayClusterName"));
    tree_set_string(pod->labels, cluster, "ray.io/cluster");
    tree_set_string(pod->labels, is_head ? "head" : "worker", "ray.io/node-type");
    tree_set_string(pod->labels, is_head ? "headgroup" : pod->set, "ray.io/group");
}

static const struct operator_labels {
    const char *group;
    void (*label)(const struct served_pod *pod);
    const char *name_labels[2]; /* these always hold the job's name */
} operators[] = {
    {"batch", label_batch_job, {"job-name", "batch.kubernetes.io/job-name"}},
    {"kubeflow.org", label_kubeflow, {"training.kubeflow.org/job-name"}},
    {"jobset.x-k8s.io", label_job_set, {"jobset.sigs.k8s.io/jobset-name"}},
    {"trainer.kubeflow.org", label_job_set, {"jobset.sigs.k8s.io/jobset-name"}},
    {"ray.io", label_ray, {NULL}},
    {"serving.knative.dev", NULL, {"serving.knative.dev/service"}},
};

static const struct operator_labels *operator_of(const struct adapter *adapter)
{
    static const struct operator_labels unknown = {0};
    for (size_t index = 0; index < COUNT_OF(operators) && !adapter_definition(adapter); index++)
        if (text_equal(operators[index].group, adapter->kind.group))
            return &operators[index];
    return &unknown;
}

void served_pods_label(const struct adapter *adapter, const json_t *job, const char *pod_set,
                       const char *pod, json_t *labels)
{
    const struct operator_labels *known = operator_of(adapter);
    const struct served_pod served = {&adapter->kind, job, tree_string(job, "metadata", "name"),
                                      pod_set,        pod, labels};
    for (size_t index = 0; index < COUNT_OF(known->name_labels); index++)
        if (known->name_labels[index])
            tree_set_string(labels, served.job_name, known->name_labels[index]);
    if (known->label)
        known->label(&served);
}

bool served_pods_may_have(const struct adapter *adapter, const char *job, const json_t *labels)
{
    const struct operator_labels *known = operator_of(adapter);
    for (size_t index = 0; index < COUNT_OF(known->name_labels); index++) {
        const char *key = known->name_labels[index];
        if (key && tree_get(labels, key) && !text_equal(tree_string(labels, key), job))
            return false;
    }
    return true;
}

json_t *served_pods_name_labels(const json_t *labels)
{
    json_auto_t *found = json_object();
    for (size_t row = 0; row < COUNT_OF(operators); row++) {
        for (size_t index = 0; index < COUNT_OF(operators[row].name_labels); index++) {
            const char *key = operators[row].name_labels[index];
            if (key)
                tree_set(found, json_incref(tree_get(labels, key)), key);
        }
    }
    return json_object_size(found) > 0 ? TAKE(found) : NULL;
}

json_t *served_pods_add_selector(const struct adapter *adapter, json_t *job)
{
    if (adapter != &batch_job_adapter || tree_get(job, "spec", "selector"))
        return json_incref(job);
    json_t *copy = json_copy(job);
    tree_set(copy, json_copy(tree_get(job, "spec")), "spec");
    tree_set(copy,
             json_pack("{ss ss}", LABEL_JOB, tree_string(job, "metadata", "name"), LABEL_ORIGIN_UID,
                       tree_string(job, "metadata", "uid")),
             "spec", "selector", "matchLabels");
    return copy;
}

void served_pods_drop_selector(const struct adapter *adapter, json_t *job)
{
    if (adapter == &batch_job_adapter &&
        tree_get(job, "spec", "selector", "matchLabels", LABEL_ORIGIN_UID))
        tree_remove(job, "spec", "selector");
}
