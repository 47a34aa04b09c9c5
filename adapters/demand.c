/* What a job asks of a cluster. */
#include "adapters/kind.h"
#include "adapters/limit_ranges.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"

json_t *workload_prepare(const struct adapter *adapter, json_t *job, const json_t *related,
                         struct pod_sets *sets, struct error *error)
{
    const struct adapter_operations *operations = adapter->operations;
    if (operations->complete)
        operations->complete(job);
    json_auto_t *workload =
        operations->render ? operations->render(job, related, error) : json_incref(job);
    if (!workload)
        return NULL;
    sets->count = 0;
    sets->elastic = false;
    operations->pod_sets(adapter, workload, sets);
    if (pod_sets_check(sets, error) < 0)
        return NULL;
    POD_SETS_EACH (set, sets)
        if (limit_ranges_apply(set, related, error) < 0)
            return NULL;
    return TAKE(workload);
}

json_t *workload_pod_template(const struct adapter *adapter, const json_t *workload,
                              const struct pod_set *set, const json_t *related, struct error *error)
{
    if (!adapter->operations->add_to_pod)
        return json_incref(set->template);
    json_auto_t *template = json_deep_copy(set->template);
    adapter->operations->add_to_pod(adapter, workload, set, template);
    struct pod_set made = *set;
    made.template = template;
    return limit_ranges_apply(&made, related, error) < 0 ? NULL : TAKE(template);
}

static json_t *read_topology(const json_t *holder, const char *required, const char *preferred)
{
    const char *level = tree_string(holder, "metadata", "annotations", required);
    bool is_required = *level;
    if (!is_required)
        level = tree_string(holder, "metadata", "annotations", preferred);
    return *level ? json_pack("{s:s, s:b}", "level", level, "required", is_required) : NULL;
}

static json_t *kai_topology(const json_t *holder)
{
    return read_topology(holder, "kai.scheduler/topology-required-placement",
                         "kai.scheduler/topology-preferred-placement");
}

static json_t *pod_set_topology(const struct pod_set *set)
{
    json_t *topology =
        read_topology(set->template, KUEUE_REQUIRED_TOPOLOGY, KUEUE_PREFERRED_TOPOLOGY);
    return topology ? topology : kai_topology(set->template);
}

static const char *group_of(const struct pod_set *set)
{
    return tree_string(set->template, "metadata", "annotations",
                       "kueue.x-k8s.io/podset-group-name");
}

/* KAI's annotation on the job, or a Kueue group that takes in every pod set. */
static json_t *job_topology(const json_t *job, const struct pod_sets *sets)
{
    json_t *topology = kai_topology(job);
    if (topology)
        return topology;
    POD_SETS_EACH (set, sets)
        if (!*group_of(set) || !text_equal(group_of(set), group_of(sets->items)))
            return NULL;
    return pod_set_topology(sets->items);
}

static void copy_unless_empty(json_t *object, const char *key, const json_t *value)
{
    if (json_object_size(value) > 0 || json_array_size(value) > 0)
        json_object_set_new(object, key, json_deep_copy(value));
}

static void describe_nodes(const json_t *spec, json_t *described)
{
    copy_unless_empty(described, "nodeSelector", tree_get(spec, "nodeSelector"));
    copy_unless_empty(described, "tolerations", tree_get(spec, "tolerations"));
    copy_unless_empty(described, "nodeSelectorTerms",
                      tree_get(spec, "affinity", "nodeAffinity",
                               "requiredDuringSchedulingIgnoredDuringExecution",
                               "nodeSelectorTerms"));
    if (*tree_string(spec, "runtimeClassName"))
        tree_set_string(described, tree_string(spec, "runtimeClassName"), "runtimeClass");
    if (!*tree_string(spec, "nodeName"))
        return;
    /* A pod that names its node runs there or nowhere, and no scheduler keeps it off. */
    json_array_append_new(path_ensure_array(described, "tolerations"),
                          json_pack("{ss ss}", "operator", "Exists", "effect", "NoSchedule"));
    json_t *terms = path_ensure_array(described, "nodeSelectorTerms");
    if (json_array_size(terms) == 0)
        json_array_append_new(terms, json_object());
    TREE_EACH_ITEM (term, terms)
        json_array_append_new(path_ensure_array(term, "matchFields"),
                              json_pack("{s:s, s:s, s:[s]}", "key", "metadata.name", "operator",
                                        "In", "values", tree_string(spec, "nodeName")));
}

/* Another scheduler than Kubernetes's own may not preempt at all. */
static void describe_preemption(const json_t *spec, const char *job_class, json_t *described)
{
    const char *scheduler = tree_string(spec, "schedulerName");
    if (text_equal(tree_string(spec, "preemptionPolicy"), "Never") ||
        (*scheduler && !text_equal(scheduler, "default-scheduler")))
        tree_set(described, json_true(), "neverPreempts");
    if (!text_equal(tree_string(spec, "priorityClassName"), job_class ? job_class : ""))
        tree_set_string(described, tree_string(spec, "priorityClassName"), "podPriorityClass");
}

static json_t *describe_pod_set(const struct pod_set *set, const json_t *spec, json_t *total,
                                struct error *error)
{
    struct error cause;
    json_auto_t *requests = amounts_of_pod(spec, &cause);
    if (!requests) {
        error_field(error, set->path, "%s", cause.message);
        return NULL;
    }
    if (!amounts_add(total, requests, set->count)) {
        error_field(error, set->path, "the sum of the requests of all pods is too large");
        return NULL;
    }
    json_t *described =
        json_pack("{s:s, s:I, s:I, s:O}", "name", set->name, "count", (json_int_t)set->count,
                  "minCount", (json_int_t)set->min_count, "requests", requests);
    describe_nodes(spec, described);
    tree_set(described, pod_set_topology(set), "topology");
    if (set->shrink_limit > set->min_count)
        tree_set(described, json_integer(set->shrink_limit), "shrinkLimit");
    if (set->starts_later)
        tree_set(described, json_true(), "startsLater");
    return described;
}

static const char *priority_class(const struct adapter *adapter, const json_t *job,
                                  const struct pod_sets *sets)
{
    const char *name = tree_as_string(path_get(job, adapter->priority_class));
    POD_SETS_EACH (set, sets)
        if (!*name)
            name = tree_string(set->template, "spec", "priorityClassName");
    return *name ? name : NULL;
}

json_t *adapter_demand(const struct adapter *adapter, const json_t *job, const json_t *related,
                       struct error *error)
{
    bool is_edited = adapter->operations->complete || json_array_size(related) > 0;
    json_auto_t *copy = is_edited ? json_deep_copy(job) : json_incref((json_t *)job);
    struct pod_sets sets;
    json_auto_t *workload = workload_prepare(adapter, copy, related, &sets, error);
    if (!workload)
        return NULL;
    json_auto_t *demand = json_pack("{s:[]}", "podSets");
    json_auto_t *total = json_object();
    const char *job_class = priority_class(adapter, job, &sets);
    POD_SETS_EACH (set, &sets) {
        json_auto_t *template = workload_pod_template(adapter, workload, set, related, error);
        json_t *described =
            template ? describe_pod_set(set, tree_get(template, "spec"), total, error) : NULL;
        if (!described)
            return NULL;
        describe_preemption(tree_get(template, "spec"), job_class, described);
        json_array_append_new(tree_get(demand, "podSets"), described);
    }
    tree_set(demand, job_topology(job, &sets), "topology");
    if (sets.elastic)
        tree_set(demand, json_true(), "elastic");
    tree_set_string(demand, job_class, "priorityClass");
    int64_t deadline = tree_as_integer(path_get(job, adapter->deadline), 0);
    if (deadline > 0)
        tree_set(demand, json_integer(deadline), "activeDeadlineSeconds");
    return TAKE(demand);
}
