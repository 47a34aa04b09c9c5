/* What a job asks of a cluster. */
#include <sys/param.h>

#include "adapters/anti_affinity.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "adapters/workload.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"

static struct topology_request read_topology(const json_t *holder, const char *required,
                                             const char *preferred)
{
    const json_t *annotations = tree_get(holder, "metadata", "annotations");
    const char *level = tree_string(annotations, required);
    bool is_required = *level;
    if (!is_required)
        level = tree_string(annotations, preferred);
    return (struct topology_request){*level ? text_copy(level) : NULL, is_required};
}

static struct topology_request kai_topology(const json_t *holder)
{
    return read_topology(holder, "kai.scheduler/topology-required-placement",
                         "kai.scheduler/topology-preferred-placement");
}

static struct topology_request pod_set_topology(const struct pod_set *set)
{
    struct topology_request topology =
        read_topology(set->template, KUEUE_REQUIRED_TOPOLOGY, KUEUE_PREFERRED_TOPOLOGY);
    return topology.level ? topology : kai_topology(set->template);
}

static const char *group_of(const struct pod_set *set)
{
    return tree_string(set->template, "metadata", "annotations",
                       "kueue.x-k8s.io/podset-group-name");
}

/* KAI's annotation on the job, or a Kueue group that takes in every pod set. */
static struct topology_request job_topology(const json_t *job, const struct pod_sets *sets)
{
    struct topology_request topology = kai_topology(job);
    if (topology.level)
        return topology;
    POD_SETS_EACH (set, sets)
        if (!*group_of(set) || !text_equal(group_of(set), group_of(sets->items)))
            return topology;
    return pod_set_topology(sets->items);
}

/* A copy, since a demand outlives its manifest, which may be edited meanwhile. */
static json_t *copy_unless_empty(const json_t *value)
{
    return json_object_size(value) > 0 || json_array_size(value) > 0 ? json_deep_copy(value) : NULL;
}

/* A pod that names its node runs there or nowhere, and no scheduler keeps it off. */
static void confine_to_node(struct pod_set_demand *described, const char *node)
{
    if (!described->tolerations)
        described->tolerations = json_array();
    json_array_append_new(described->tolerations,
                          json_pack("{ss ss}", "operator", "Exists", "effect", "NoSchedule"));
    if (!described->node_selector_terms)
        described->node_selector_terms = json_pack("[{}]");
    TREE_EACH_ITEM (term, described->node_selector_terms)
        json_array_append_new(path_ensure_array(term, "matchFields"),
                              json_pack("{s:s, s:s, s:[s]}", "key", "metadata.name", "operator",
                                        "In", "values", node));
}

static void describe_nodes(const json_t *spec, struct pod_set_demand *described)
{
    described->node_selector = copy_unless_empty(tree_get(spec, "nodeSelector"));
    described->tolerations = copy_unless_empty(tree_get(spec, "tolerations"));
    described->node_selector_terms = copy_unless_empty(
        tree_get(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
                 "nodeSelectorTerms"));
    if (*tree_string(spec, "runtimeClassName"))
        described->runtime_class = text_copy(tree_string(spec, "runtimeClassName"));
    if (*tree_string(spec, "nodeName"))
        confine_to_node(described, tree_string(spec, "nodeName"));
}

/* Another scheduler than Kubernetes's own may not preempt at all. */
static void describe_preemption(const json_t *spec, const char *job_class,
                                struct pod_set_demand *described)
{
    const char *scheduler = tree_string(spec, "schedulerName");
    described->evicts_nobody = text_equal(tree_string(spec, "preemptionPolicy"), "Never");
    described->never_preempts =
        described->evicts_nobody || (*scheduler && !text_equal(scheduler, "default-scheduler"));
    const char *pod_class = tree_string(spec, "priorityClassName");
    if (!text_equal(pod_class, job_class ? job_class : ""))
        described->pod_priority_class = text_copy(pod_class);
}

static int describe_pod_set(const struct pod_set *set, const json_t *spec, json_t *total,
                            struct pod_set_demand *described, struct error *error)
{
    struct error cause;
    json_auto_t *requests = amounts_of_pod(spec, &cause);
    if (!requests)
        return error_field(error, set->path, "%s", cause.message);
    if (!amounts_add(total, requests, MAX(set->count, set->growth_limit)))
        return error_field(error, set->path, "the sum of the requests of all pods is too large");
    *described = (struct pod_set_demand){
        .name = text_copy(set->name),
        .count = set->count,
        .minimum_count = set->minimum_count,
        .shrink_limit = set->shrink_limit > set->minimum_count ? set->shrink_limit : 0,
        .requests = requests_decode(requests),
        .topology = pod_set_topology(set),
        .growth_limit = set->growth_limit,
        .starts_later = set->starts_later,
        .scales_itself = set->scales_itself,
        .stages = set->stages,
    };
    describe_nodes(spec, described);
    return 0;
}

static struct host_ports find_host_ports(const struct pod_set *set, const json_t *spec)
{
    struct host_ports ports = host_ports_of_pod(spec);
    struct host_port added = {.number = set->port.number};
    if (set->port.name && tree_is_true(spec, "hostNetwork") &&
        !tree_find(tree_get(pod_set_main_container(set), "ports"), "name", set->port.name))
        host_ports_add(&ports, &(struct host_ports){&added, 1});
    return ports;
}

/* Of the job's own sets, those that one of `separations` keeps apart from the set at `index`. */
static uint32_t find_shunned_sets(const struct pod_sets *sets, const struct separation *separations,
                                  size_t index)
{
    const struct separation *own = &separations[index];
    uint32_t shunned = 0;
    for (size_t other = 0; other < sets->count; other++)
        if (stage_spans_meet(sets->items[index].stages, sets->items[other].stages) &&
            (own->pod_sets & separation_bit(other) ||
             separations[other].pod_sets & separation_bit(index) ||
             host_ports_find_taken(&own->ports, &separations[other].ports)))
            shunned |= separation_bit(other);
    return shunned;
}

static void describe_separations(const struct pod_sets *sets, const struct separation *separations,
                                 struct demand *demand)
{
    for (size_t index = 0; index < sets->count; index++) {
        struct separation whole = separations[index];
        whole.pod_sets = find_shunned_sets(sets, separations, index);
        if (whole.pod_sets || whole.namespace)
            demand->pod_sets[index].separation = separation_copy(&whole);
    }
}

struct separations {
    struct separation items[POD_SET_LIMIT];
};

static void separations_release(struct separations *separations)
{
    for (size_t index = 0; index < POD_SET_LIMIT; index++)
        separation_release(&separations->items[index]);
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

int adapter_demand(const struct adapter *adapter, const json_t *job, const json_t *related,
                   struct demand *demand, struct error *error)
{
    *demand = (struct demand){0};
    struct pod_sets sets;
    json_auto_t *workload = workload_read(adapter, job, related, &sets, error);
    if (!workload)
        return -1;
    demand->pod_sets = memory_allocate_array(sets.count, sizeof *demand->pod_sets);
    demand->priority_class = text_copy(priority_class(adapter, job, &sets));
    json_auto_t *total = json_object();
    SCOPED(separations_release) struct separations separations = {0};
    POD_SETS_EACH (set, &sets) {
        struct pod_set_demand *described = &demand->pod_sets[demand->pod_set_count++];
        json_auto_t *template = workload_pod_template(adapter, workload, set, related, error);
        const json_t *spec = tree_get(template, "spec");
        if (!template || describe_pod_set(set, spec, total, described, error) < 0) {
            demand_release(demand);
            return -1;
        }
        describe_preemption(spec, demand->priority_class, described);
        separations.items[set - sets.items].ports = find_host_ports(set, spec);
    }
    anti_affinity_describe(adapter, job, &sets, separations.items);
    describe_separations(&sets, separations.items, demand);
    demand->topology = job_topology(job, &sets);
    demand->elastic = sets.elastic;
    int64_t deadline = tree_as_integer(path_get(job, adapter->deadline), 0);
    demand->has_active_deadline = deadline > 0;
    demand->active_deadline_seconds = deadline > 0 ? deadline : 0;
    return 0;
}
