/* The object that runs on the worker. */
#include <inttypes.h>
#include <sys/param.h>

#include "adapters/overrides.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "adapters/shipped_files.h"
#include "adapters/stamp.h"
#include "adapters/steering.h"
#include "adapters/workload.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/model/marks.h"

/* True for a label or annotation that would mislead a controller on the worker. */
static bool belongs_to_origin(const char *key)
{
    static const char *const prefixes[] = {
        "ferry.dev/",
        "kueue.x-k8s.io/",
        "kubectl.kubernetes.io/last-applied-configuration",
        "applyset.kubernetes.io/",
        "argocd.argoproj.io/",
    };
    for (size_t index = 0; index < COUNT_OF(prefixes); index++)
        if (text_starts_with(key, prefixes[index]))
            return !text_starts_with(key, "ferry.dev/simulated-");
    return false;
}

static json_t *copy_marks(const json_t *marks)
{
    json_t *copy = json_object();
    TREE_EACH_MEMBER (key, value, marks)
        if (!belongs_to_origin(key))
            json_object_set_nocheck(copy, key, value);
    return copy;
}

static void stamp_labels(json_t *object, const json_t *origin, const struct adapter_stamp *stamp)
{
    json_t *labels = tree_ensure(object, "metadata", "labels");
    tree_set_string(labels, stamp->attempt, LABEL_ATTEMPT);
    tree_set_string(labels, tree_string(origin, "metadata", "uid"), LABEL_ORIGIN_UID);
    tree_set_string(labels, stamp->manager, LABEL_MANAGER);
}

static void remove_origin_parts(const struct adapter *adapter, json_t *mirror)
{
    const json_t *metadata = tree_get(mirror, "metadata");
    tree_set(mirror,
             json_pack("{s:O*, s:O*, s:o, s:o}", "name", tree_get(metadata, "name"), "namespace",
                       tree_get(metadata, "namespace"), "labels",
                       copy_marks(tree_get(metadata, "labels")), "annotations",
                       copy_marks(tree_get(metadata, "annotations"))),
             "metadata");
    path_set(mirror, adapter->managed_by, NULL);
    path_set(mirror, adapter->ttl, NULL);
    adapter_set_suspended(adapter, mirror, false);
}

/* Takes the placement's count, which must be one that the job can run with. An adopted attempt
 * may have grown. */
static int take_count(struct pod_set *set, bool elastic, const struct pod_set_placement *placed,
                      struct error *error)
{
    int64_t count = placed->count;
    if (count > MAX(set->count, set->growth_limit) ||
        count < (elastic ? pod_set_fewest(set) : set->count))
        return error_set(error, ERROR_INVALID, "pod set %s cannot run with %" PRId64 " pods",
                         set->name, count);
    set->count = count;
    set->minimum_count = MAX(set->minimum_count, placed->minimum_count);
    return 0;
}

static bool has_toleration(const json_t *spec, const json_t *wanted)
{
    TREE_EACH_ITEM (toleration, tree_get(spec, "tolerations"))
        if (json_equal(toleration, wanted))
            return true;
    return false;
}

static void confine(const struct pod_set *set, const struct pod_set_placement *placed)
{
    json_t *spec = tree_ensure(set->template, "spec");
    if (placed->node_selector) {
        json_t *selector = json_object();
        json_object_update(selector, tree_get(spec, "nodeSelector"));
        json_object_update(selector, placed->node_selector);
        tree_set(spec, selector, "nodeSelector");
    }
    TREE_EACH_ITEM (toleration, placed->tolerations)
        if (!has_toleration(spec, toleration))
            json_array_append(path_ensure_array(spec, "tolerations"), toleration);
}

/* A related object may have been edited since the job was sized. */
static int check_charge(const struct pod_set *set, const struct pod_set_placement *placed,
                        struct error *error)
{
    json_auto_t *requests = amounts_of_pod(tree_get(set->template, "spec"), error);
    if (!requests)
        return -1;
    TREE_EACH_MEMBER (resource, quantity, requests)
        if (quantity_amount(resource, quantity) > requests_amount(&placed->requests, resource))
            return error_set(error, ERROR_INVALID,
                             "pod set %s needs more %s than it was charged for", set->name,
                             resource);
    return 0;
}

/* An agent would take the first container's log for the pod's, and a webhook may put its own first.
 */
static void mark_main_container(const struct pod_set *set)
{
    const char *name = tree_string(pod_set_main_container(set), "name");
    if (*name && !tree_get(set->template, "metadata", "annotations", ANNOTATION_DEFAULT_CONTAINER))
        tree_set_string(set->template, name, "metadata", "annotations",
                        ANNOTATION_DEFAULT_CONTAINER);
}

/* Kubernetes forgets a pod that has no grace period without its kubelet's word, so on a node that
 * is cut off it could run on unseen. */
static void demand_confirmed_end(const struct pod_set *set)
{
    if (tree_integer(set->template, 1, "spec", "terminationGracePeriodSeconds") == 0)
        tree_set(set->template, json_integer(1), "spec", "terminationGracePeriodSeconds");
}

static void stamp_pods(const struct pod_set *set, const json_t *origin,
                       const struct adapter_stamp *stamp)
{
    stamp_labels(set->template, origin, stamp);
    tree_set_string(set->template, set->name, "metadata", "labels", LABEL_POD_SET);
    tree_remove(set->template, "metadata", "labels", LABEL_QUEUE);
    EACH_CONTAINER (container, set->template) {
        pod_template_set_variable(container, VARIABLE_ATTEMPT, "%" PRId64, stamp->number);
        /* Kubernetes refuses a pod that requests a device without the same limit. */
        TREE_EACH_MEMBER (resource, value, tree_get(container, "resources", "requests"))
            if (name_is_extended_resource(resource))
                tree_set(container, json_deep_copy(value), "resources", "limits", resource);
    }
}

static json_t *make_mirror(const struct adapter *adapter, const json_t *origin,
                           const json_t *related, const struct placement *placement,
                           const struct steering *steering, const struct adapter_stamp *stamp,
                           struct error *error)
{
    json_auto_t *mirror = workload_copy_job(adapter, origin);
    struct pod_sets sets;
    json_auto_t *workload = workload_prepare(adapter, mirror, related, &sets, error);
    if (!workload)
        return NULL;
    POD_SETS_EACH (set, &sets) {
        const struct pod_set_placement *placed = placement_find_pod_set(placement, set->name);
        if ((placed && take_count(set, sets.elastic, placed, error) < 0) ||
            overrides_apply(set, placement->overrides, OVERRIDE_ADD, error) < 0 ||
            (placed && json_array_size(related) > 0 && check_charge(set, placed, error) < 0))
            return NULL;
        /* After the overrides, so that none takes the pods off the flavor that was charged. */
        if (placed)
            confine(set, placed);
        shipped_files_mount(origin, set);
        mark_main_container(set);
        demand_confirmed_end(set);
        stamp_pods(set, origin, stamp);
    }
    steering_apply(adapter, &sets, steering);
    remove_origin_parts(adapter, mirror);
    stamp_labels(mirror, origin, stamp);
    json_t *annotations = tree_get(mirror, "metadata", "annotations");
    tree_set(annotations, json_sprintf("%" PRId64, stamp->number), ANNOTATION_ATTEMPT_NUMBER);
    stamp_placement(mirror, placement);

    const struct mirror_draft draft = {origin, mirror, workload, related, &sets, stamp};
    if (adapter->operations->finish_mirror &&
        adapter->operations->finish_mirror(adapter, &draft, error) < 0)
        return NULL;
    return TAKE(mirror);
}

json_t *adapter_mirror(const struct adapter *adapter, const json_t *origin, const json_t *related,
                       const struct placement *placement, const struct adapter_stamp *stamp,
                       struct error *error)
{
    const struct steering *steering = &placement->steering;
    json_t *mirror = make_mirror(adapter, origin, related, placement, steering, stamp, error);
    if (mirror || (!steering->preferred && !steering->barred))
        return mirror;
    /* A mirror that is near a limit on its size is better run unsteered than not at all. */
    return make_mirror(adapter, origin, related, placement, &(struct steering){0}, stamp, error);
}

json_t *adapter_companions(const struct adapter *adapter, const json_t *mirror)
{
    json_t *companions = json_array();
    if (adapter->operations->companions)
        adapter->operations->companions(mirror, companions);
    return companions;
}
