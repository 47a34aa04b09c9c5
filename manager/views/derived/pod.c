/* A v1 Pod, from the job's template and what the worker reports. */
#include <string.h>

#include "adapters/served_pods.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "common/model/marks.h"
#include "common/model/pod_counts.h"
#include "manager/views/derived/kind.h"
#include "manager/views/derived/pod_status.h"

enum {
    DEFAULT_GRACE_SECONDS = 30
};

/* A pod is found by way of its job, so its name must start with the job's. Nearly all do. */
static char *served_name(const char *job, const char *pod)
{
    bool starts_with_job = text_starts_with(pod, job) && pod[strlen(job)] == '-';
    return starts_with_job ? text_copy(pod) : text_format("%s-%s", job, pod);
}

static json_t *guess_jobs(const char *name)
{
    json_t *jobs = json_array();
    for (size_t length = strnlen(name, 2 * (size_t)NAME_SUBDOMAIN_LIMIT); length > 0; length--)
        if (name[length] == '-')
            json_array_append_new(jobs, json_stringn(name, length));
    return jobs;
}

const char *derived_remote_name(const json_t *pod)
{
    const json_t *other = tree_get(pod, "metadata", "annotations", ANNOTATION_REMOTE_NAME);
    return tree_as_string(other ? other : tree_get(pod, "metadata", "name"));
}

/* An attempt's record keeps its last pods for the job's history, even once they are gone. */
static bool is_shown(const json_t *attempt, const json_t *report)
{
    if (tree_is_true(report, "logKept"))
        return true;
    return *tree_string(report, "name") && !tree_is_true(attempt, "removed") &&
           !tree_is_true(report, "gone");
}

static json_t *sources(const json_t *reading)
{
    const json_t *attempt = tree_get(reading, "attempt");
    const json_t *metadata = tree_get(reading, "job", "metadata");
    json_t *found = json_object();
    TREE_EACH_ITEM (report, tree_get(attempt, "pods")) {
        if (!is_shown(attempt, report))
            continue;
        SCOPED_FREE char *name =
            served_name(tree_string(metadata, "name"), tree_string(report, "name"));
        bool live = pod_counts_is_live(report);
        json_object_set_new(
            found, name,
            json_pack("{sO sO sO*}", "report", report, "attempt", tree_get(attempt, "id"),
                      "staleSince",
                      live ? tree_get(metadata, "annotations", ANNOTATION_STALE_SINCE) : NULL));
    }
    return found;
}

static bool has_container(const json_t *spec, const char *name)
{
    return tree_find(tree_get(spec, "containers"), "name", name) ||
           tree_find(tree_get(spec, "initContainers"), "name", name);
}

/* Operators and webhooks add containers, of which only the names are known. A simulated worker
 * makes its one name up. */
static void add_unlisted_containers(json_t *spec, const json_t *report)
{
    const json_t *names = tree_get(report, "containers");
    bool is_related = json_array_size(tree_get(spec, "containers")) == 0;
    TREE_EACH_ITEM (name, names)
        is_related |= has_container(spec, tree_as_string(name));
    size_t regular = json_array_size(names) - (size_t)tree_integer(report, 0, "initContainers");
    TREE_EACH_ITEM (name, is_related ? names : NULL) {
        if (has_container(spec, tree_as_string(name)))
            continue;
        const char *list = name_index < regular ? "containers" : "initContainers";
        if (!json_is_array(tree_get(spec, list)))
            tree_set(spec, json_array(), list);
        json_array_append_new(tree_get(spec, list),
                              json_pack("{ss}", "name", tree_as_string(name)));
    }
    /* kubectl crashes on a pod that has none. */
    if (json_array_size(tree_get(spec, "containers")) == 0)
        tree_set(spec, json_pack("[{ss}]", "name", "main"), "containers");
}

static json_t *make_spec(const json_t *template, const json_t *report)
{
    const json_t *given = tree_get(template, "spec");
    json_t *spec = json_is_object(given) ? json_deep_copy(given) : json_object();
    add_unlisted_containers(spec, report);
    tree_set_string(spec, json_string_value(tree_get(report, "node")), "nodeName");
    return spec;
}

static void add_labels(json_t *labels, const json_t *reading, const json_t *template,
                       const json_t *report)
{
    const json_t *job = tree_get(reading, "job");
    const char *set = tree_string(report, "podSet");
    json_object_update_missing(labels, tree_get(template, "metadata", "labels"));
    served_pods_label(adapter_of(job), job, set, tree_string(report, "name"), labels);
    tree_set_string(labels, tree_string(job, "metadata", "uid"), LABEL_ORIGIN_UID);
    tree_set_string(labels, tree_string(reading, "attempt", "id"), LABEL_ATTEMPT);
    tree_set_string(labels, tree_string(reading, "attempt", "cluster"), LABEL_CLUSTER);
    tree_set_string(labels, set, LABEL_POD_SET);
}

static void add_annotations(json_t *pod, const json_t *attempt, const json_t *template,
                            const json_t *source)
{
    const char *remote_name = tree_string(source, "report", "name");
    json_t *annotations = tree_ensure(pod, "metadata", "annotations");
    json_object_update(annotations, tree_get(template, "metadata", "annotations"));
    tree_set(annotations, json_sprintf("%lld", (long long)tree_integer(attempt, 0, "number")),
             ANNOTATION_ATTEMPT_NUMBER);
    tree_set(annotations, json_incref(tree_get(source, "staleSince")), ANNOTATION_STALE_SINCE);
    tree_set_string(annotations,
                    text_equal(remote_name, tree_string(pod, "metadata", "name")) ? NULL
                                                                                  : remote_name,
                    ANNOTATION_REMOTE_NAME);
}

/* Clients take a pod for terminating only if it has these. */
static void add_deletion(json_t *pod, const json_t *report)
{
    int64_t seen = tree_integer(report, 0, "seenAt");
    tree_set_string(
        pod, seen > 0 ? clock_format(seen).text : tree_string(pod, "metadata", "creationTimestamp"),
        "metadata", "deletionTimestamp");
    tree_set(pod,
             json_integer(
                 tree_integer(pod, DEFAULT_GRACE_SECONDS, "spec", "terminationGracePeriodSeconds")),
             "metadata", "deletionGracePeriodSeconds");
}

static json_t *build(json_t *reading, const char *name, const json_t *source)
{
    const json_t *attempt = tree_get(reading, "attempt");
    const json_t *report = tree_get(source, "report");
    const json_t *template = tree_get(
        tree_find(derived_templates(reading), "name", tree_string(report, "podSet")), "template");
    int64_t created = tree_integer(report, 0, "createdAt");
    SCOPED_FREE char *seed =
        text_format("%s/%s/%lld", tree_string(attempt, "id"), name, (long long)created);
    json_t *pod = derived_object_create(tree_get(reading, "job"), "v1", "Pod", name, seed);
    tree_set_string(pod,
                    created > 0 ? clock_format(created).text : tree_string(attempt, "placedAt"),
                    "metadata", "creationTimestamp");
    add_labels(tree_get(pod, "metadata", "labels"), reading, template, report);
    add_annotations(pod, attempt, template, source);
    tree_set(pod, make_spec(template, report), "spec");
    if (pod_counts_is_live(report) && tree_is_true(report, "terminating"))
        add_deletion(pod, report);
    tree_set(pod, pod_status_create(pod, report), "status");
    return pod;
}

const struct derived_kind derived_pod_kind = {sources, build, guess_jobs};
