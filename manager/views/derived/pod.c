/* A v1 Pod, from the job's template and what the worker reports. */
#include <string.h>

#include "adapters/served_pods.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "common/model/marks.h"
#include "manager/views/derived/derived.h"
#include "manager/views/derived/kind.h"
#include "manager/views/derived/parts.h"
#include "manager/views/derived/served_status.h"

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
static bool is_shown(const struct pod_status *report, bool is_removed)
{
    return report->log_kept || (*report->name && !is_removed && !report->gone);
}

static size_t list(struct basis *basis, const struct pod_list *pods, struct source *sources)
{
    const char *job = tree_string(basis->job, "metadata", "name");
    bool is_removed = basis->attempt.life.order >= ORDER_REMOVE;
    size_t count = 0;
    for (size_t index = 0; index < pods->count; index++) {
        struct pod_status *report = &pods->items[index];
        if (is_shown(report, is_removed))
            sources[count++] = (struct source){
                .basis = basis, .name = served_name(job, report->name), .pod = report};
    }
    return count;
}

/* NULL unless the pod's status may be out of date. */
static json_t *stale_since(const struct source *source)
{
    return pod_status_is_live(source->pod)
               ? tree_get(source->basis->job, "metadata", "annotations", ANNOTATION_STALE_SINCE)
               : NULL;
}

static bool is_same_object(const struct source *left, const struct source *right)
{
    return text_equal(left->basis->attempt.id, right->basis->attempt.id) &&
           left->pod->created_at == right->pod->created_at;
}

static bool is_unchanged(const struct source *left, const struct source *right)
{
    return pod_status_equal(left->pod, right->pod) &&
           tree_equal(stale_since(left), stale_since(right));
}

static bool has_container(const json_t *spec, const char *name)
{
    return tree_find(tree_get(spec, "containers"), "name", name) ||
           tree_find(tree_get(spec, "initContainers"), "name", name);
}

/* Operators and webhooks add containers, of which only the names are known. A simulated worker
 * makes its one name up. */
static void add_unlisted_containers(json_t *spec, const struct pod_status *report)
{
    bool is_related = json_array_size(tree_get(spec, "containers")) == 0;
    for (size_t index = 0; index < report->container_count; index++)
        is_related |= has_container(spec, report->containers[index].name);
    size_t regular = report->container_count - report->init_container_count;
    for (size_t index = 0; is_related && index < report->container_count; index++) {
        const char *name = report->containers[index].name;
        if (has_container(spec, name))
            continue;
        const char *member = index < regular ? "containers" : "initContainers";
        json_t *longer = json_array(); /* the list itself is the template's */
        json_array_extend(longer, tree_get(spec, member));
        json_array_append_new(longer, json_pack("{ss}", "name", name));
        tree_set(spec, longer, member);
    }
    /* kubectl crashes on a pod that has none. */
    if (json_array_size(tree_get(spec, "containers")) == 0)
        tree_set(spec, json_pack("[{ss}]", "name", "main"), "containers");
}

static json_t *make_spec(const json_t *template, const struct pod_status *report)
{
    json_t *given = tree_get(template, "spec");
    json_t *spec = json_is_object(given) ? json_copy(given) : json_object();
    add_unlisted_containers(spec, report);
    tree_set_string(spec, report->node, "nodeName");
    return spec;
}

static json_t *make_labels(const struct source *source)
{
    const json_t *job = source->basis->job;
    const struct attempt_row *attempt = &source->basis->attempt;
    const char *set = source->pod->pod_set;
    json_t *labels = derived_labels_create(job);
    json_object_update_missing(labels, basis_template_labels(source->basis, set));
    served_pods_label(adapter_of(job), job, set, source->pod->name, labels);
    tree_set_string(labels, tree_string(job, "metadata", "uid"), LABEL_ORIGIN_UID);
    tree_set_string(labels, attempt->id, LABEL_ATTEMPT);
    tree_set_string(labels, attempt->cluster, LABEL_CLUSTER);
    tree_set_string(labels, set, LABEL_POD_SET);
    return labels;
}

static void add_annotations(json_t *pod, const struct attempt_row *attempt, const json_t *template,
                            const struct source *source)
{
    const char *remote_name = source->pod->name;
    json_t *annotations = tree_ensure(pod, "metadata", "annotations");
    json_object_update(annotations, tree_get(template, "metadata", "annotations"));
    tree_set(annotations, json_sprintf("%lld", (long long)attempt->number),
             ANNOTATION_ATTEMPT_NUMBER);
    tree_set(annotations, json_incref(stale_since(source)), ANNOTATION_STALE_SINCE);
    tree_set_string(annotations,
                    text_equal(remote_name, tree_string(pod, "metadata", "name")) ? NULL
                                                                                  : remote_name,
                    ANNOTATION_REMOTE_NAME);
}

/* Clients take a pod for terminating only if it has these. */
static void add_deletion(json_t *pod, const struct pod_status *report)
{
    int64_t seen = report->seen_at;
    tree_set_string(
        pod, seen > 0 ? clock_format(seen).text : tree_string(pod, "metadata", "creationTimestamp"),
        "metadata", "deletionTimestamp");
    tree_set(pod,
             json_integer(
                 tree_integer(pod, DEFAULT_GRACE_SECONDS, "spec", "terminationGracePeriodSeconds")),
             "metadata", "deletionGracePeriodSeconds");
}

static json_t *build(const struct source *source)
{
    const char *name = source->name;
    const struct attempt_row *attempt = &source->basis->attempt;
    const struct pod_status *report = source->pod;
    json_auto_t *templates = basis_templates(source->basis);
    const json_t *template = tree_get(tree_find(templates, "name", report->pod_set), "template");
    int64_t created = report->created_at;
    SCOPED_FREE char *seed = text_format("%s/%s/%lld", attempt->id, name, (long long)created);
    json_t *pod = derived_object_create(source->basis->job, "v1", "Pod", name, seed);
    tree_set_string(pod,
                    created > 0 ? clock_format(created).text
                                : basis_format_time(attempt->life.placed_at).text,
                    "metadata", "creationTimestamp");
    tree_set(pod, make_labels(source), "metadata", "labels");
    add_annotations(pod, attempt, template, source);
    tree_set(pod, make_spec(template, report), "spec");
    if (pod_status_is_live(report) && report->terminating)
        add_deletion(pod, report);
    tree_set(pod, served_status_create(pod, report), "status");
    return pod;
}

static json_t *outline(const struct source *source)
{
    json_t *pod = json_object();
    tree_set(pod, make_labels(source), "metadata", "labels");
    tree_set_string(pod, source->pod->node, "spec", "nodeName");
    tree_set(pod, served_status_outline(source->pod), "status");
    return pod;
}

const struct derived_kind derived_pod_kind = {DERIVED_PODS, list,    is_same_object, is_unchanged,
                                              build,        outline, guess_jobs};
