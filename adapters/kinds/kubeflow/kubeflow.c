/* The spec of a Kubeflow training job: its roles, their minimums, and their size in a mirror. */
#include "adapters/kinds/kubeflow/kubeflow.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "adapters/comparison.h"
#include "adapters/kinds/kubeflow/rendezvous.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "common/base/suggest.h"
#include "common/base/text.h"

static const struct field scheduling_policy_fields[] = {
    {"minAvailable", .type = FIELD_INTEGER},
    {"minResources", .type = FIELD_AMOUNTS},
    {"priorityClass", FIELD_STRING, .form = NAME_DNS_SUBDOMAIN},
    {"queue", .type = FIELD_STRING},
    {"scheduleTimeoutSeconds", .type = FIELD_INTEGER},
    {0},
};

const struct field kubeflow_run_policy_fields[] = {
    {"activeDeadlineSeconds", FIELD_INTEGER, .minimum = 1},
    {"backoffLimit", .type = FIELD_INTEGER},
    {"cleanPodPolicy", FIELD_STRING, .choices = FIELD_CHOICES("None", "Running", "All")},
    {"managedBy", .type = FIELD_STRING},
    {"schedulingPolicy", FIELD_OBJECT, .members = scheduling_policy_fields},
    {"suspend", .type = FIELD_BOOLEAN},
    {"ttlSecondsAfterFinished", .type = FIELD_INTEGER},
    {0},
};

const struct field kubeflow_replica_fields[] = {
    {"replicas", FIELD_INTEGER, .maximum = POD_LIMIT},
    {"restartPolicy", FIELD_STRING,
     .choices = FIELD_CHOICES("Always", "OnFailure", "Never", "ExitCode")},
    POD_TEMPLATE_FIELD("template", FIELD_REQUIRED),
    {0},
};

struct kubeflow_range kubeflow_elastic_range(const json_t *policy, int64_t workers)
{
    int64_t most = pod_sets_read_count(policy, "maxReplicas",
                                       pod_sets_read_count(policy, "minReplicas", workers));
    return (struct kubeflow_range){pod_sets_read_count(policy, "minReplicas", most), most};
}

const char *kubeflow_role(const struct kubeflow_kind *kind, const struct pod_set *set)
{
    const char *const *role = kind->roles;
    while (role[1] && strcasecmp(*role, set->name) != 0)
        role++;
    return *role;
}

static const json_t *elastic_policy(const struct adapter *adapter, const json_t *job)
{
    return adapter->resizes ? tree_get(job, "spec", "elasticPolicy") : NULL;
}

/* To the operator a worker that it deletes has failed, and to torchrun so have that one's peers. */
const char *kubeflow_resize_obstacle(const json_t *spec, const struct pod_sets *sets)
{
    const json_t *policy = tree_get(spec, "elasticPolicy");
    if (tree_is_true(policy, "standalone") ||
        text_equal(tree_string(policy, "rdzvBackend"), "static"))
        return "no node can join or leave a standalone or static rendezvous";
    POD_SETS_EACH (set, sets) {
        const char *restart = tree_string(set->holder, "restartPolicy");
        if (text_equal(restart, "Never") || text_equal(restart, "ExitCode"))
            return "with a restartPolicy of Never or ExitCode, losing a worker could fail it";
    }
    int64_t backoff_limit = tree_integer(spec, -1, "runPolicy", "backoffLimit");
    if (backoff_limit == 0 || (backoff_limit > 0 && tree_integer(policy, 0, "maxRestarts") == 0))
        return "losing a worker could use up runPolicy.backoffLimit; leave that out, or set both "
               "it and elasticPolicy.maxRestarts above 0";
    return NULL;
}

/* Every other role is needed whole, and the workers make up the rest of the gang's minimum. */
static void set_limits(const struct adapter *adapter, const json_t *job, struct pod_sets *sets,
                       struct pod_set *workers)
{
    const json_t *policy = elastic_policy(adapter, job);
    int64_t total = pod_sets_total(sets);
    int64_t others = total - workers->count;
    int64_t minimum =
        pod_sets_read_count(tree_get(job, "spec", "runPolicy", "schedulingPolicy"), "minAvailable",
                            pod_sets_read_count(policy, "minReplicas", total));
    workers->minimum_count = MIN(workers->count, MAX(0, minimum - others));
    if (!policy)
        return;
    struct kubeflow_range range = kubeflow_elastic_range(policy, workers->count);
    workers->shrink_limit = MIN(workers->count, MAX(1, range.least - others));
    int64_t most = MAX(workers->count, range.most - others);
    if (most > pod_set_fewest(workers) && !kubeflow_resize_obstacle(tree_get(job, "spec"), sets))
        workers->growth_limit = most;
    sets->elastic = true;
}

static void list_pod_sets(const struct adapter *adapter, const json_t *job, struct pod_sets *sets)
{
    const struct kubeflow_kind *kind = adapter->details;
    struct pod_set *workers = NULL;
    for (const char *const *role = kind->roles; *role; role++) {
        json_t *replica = tree_get(job, "spec", kind->specs, *role);
        if (!replica)
            continue;
        struct pod_set *set = pod_sets_add(sets, *role, tree_get(replica, "template"),
                                           pod_sets_read_count(replica, "replicas", 1),
                                           "spec.%s.%s.template", kind->specs, *role);
        set->holder = replica;
        set->main_container = kind->container;
        set->port = (struct operator_port){kind->port_name, kind->port};
        if (kind->leader_launches && text_equal(*role, kind->leader))
            set->part = POD_SET_LAUNCHER;
        set->starts_later =
            set->part == POD_SET_LAUNCHER &&
            text_equal(tree_string(job, "spec", "launcherCreationPolicy"), "WaitForWorkersReady");
        if (text_equal(*role, KUBEFLOW_WORKER))
            workers = set;
    }
    if (workers)
        set_limits(adapter, job, sets, workers);
}

static bool is_role(const struct kubeflow_kind *kind, const char *name)
{
    const char *const *role = kind->roles;
    while (*role && !text_equal(*role, name))
        role++;
    return *role != NULL;
}

static int check_role_names(const struct kubeflow_kind *kind, const json_t *specs, const char *path,
                            struct error *error)
{
    TREE_EACH_MEMBER (role, unused, specs) {
        if (is_role(kind, role))
            continue;
        const char *nearest = suggest_nearest(role, kind->roles);
        SCOPED(buffer_release) struct buffer list = {0};
        for (const char *const *known = kind->roles; *known; known++)
            buffer_format(&list, "%s%s", list.length ? ", " : "", *known);
        if (nearest)
            buffer_format(&list, " (did you mean \"%s\"?)", nearest);
        return error_field(error, path, "the role \"%.100s\" is not one of %s", role,
                           buffer_text(&list));
    }
    if (kind->needs_leader && !tree_get(specs, kind->leader))
        return error_field(error, path, "needs the role %s", kind->leader);
    return json_object_size(specs) ? 0 : error_field(error, path, "needs at least one role");
}

static int check_role(const struct kubeflow_kind *kind, const struct pod_set *set, const char *name,
                      struct error *error)
{
    const char *role = kubeflow_role(kind, set);
    SCOPED_FREE char *path = text_format("spec.%s.%s.replicas", kind->specs, role);
    if (text_equal(role, kind->leader) && set->count != 1)
        return error_field(error, path, "must be 1, not %" PRId64, set->count);
    /* The operator's webhook wants it written out. */
    if (text_equal(role, kind->leader))
        tree_set(set->holder, json_integer(1), "replicas");
    if (text_equal(role, KUBEFLOW_WORKER) && set->count < 1)
        return error_field(error, path, "must be at least 1; leave the role out to have none");
    if (kind->container &&
        !tree_find(tree_get(set->template, "spec", "containers"), "name", kind->container))
        return error_field(error, set->path, "needs a container named \"%s\"", kind->container);
    SCOPED_FREE char *last = text_format("%s-%s-%" PRId64, name, set->name, MAX(0, set->count - 1));
    if (strlen(last) > NAME_LABEL_LIMIT)
        return error_field(error, "metadata.name",
                           "is %zu too long: the pod and service name \"%s\" may have at most %d "
                           "characters",
                           strlen(last) - NAME_LABEL_LIMIT, last, NAME_LABEL_LIMIT);
    return 0;
}

static int validate(const struct adapter *adapter, json_t *job, const char *name,
                    struct findings *findings, struct error *error)
{
    const struct kubeflow_kind *kind = adapter->details;
    const struct field spec = {"spec", FIELD_OBJECT, FIELD_REQUIRED, .members = kind->spec_fields};
    SCOPED_FREE char *path = text_format("spec.%s", kind->specs);
    if (name_check(NAME_DNS_1035, name, "metadata.name", error) < 0 ||
        fields_check_member(job, "", &spec, findings, error) < 0 ||
        check_role_names(kind, path_get(job, path), path, error) < 0)
        return -1;
    struct pod_sets sets = {0};
    list_pod_sets(adapter, job, &sets);
    POD_SETS_EACH (set, &sets)
        if (check_role(kind, set, name, error) < 0)
            return -1;
    const char *minimum = "spec.runPolicy.schedulingPolicy.minAvailable";
    if (tree_as_integer(path_get(job, minimum), 0) > pod_sets_total(&sets))
        return error_field(error, minimum, "is above the job's %" PRId64 " replicas",
                           pod_sets_total(&sets));
    return kind->validate ? kind->validate(tree_get(job, "spec"), &sets, findings, error) : 0;
}

/* The Training Operator gives each pod a Service with all these ports, and with its own if none has
 * that name. The job never starts if the API server refuses the Service. */
static json_t *service_ports(const struct kubeflow_kind *kind, const json_t *replica)
{
    const json_t *containers = tree_get(replica, "template", "spec", "containers");
    return kind->port_name ? tree_get(tree_find(containers, "name", kind->container), "ports")
                           : NULL;
}

static int check_runnable(const struct adapter *adapter, const json_t *job, struct error *error)
{
    const struct kubeflow_kind *kind = adapter->details;
    TREE_EACH_MEMBER (role, replica, tree_get(job, "spec", kind->specs)) {
        const json_t *ports = service_ports(kind, replica);
        if (tree_find(ports, "name", kind->port_name))
            continue;
        SCOPED_FREE char *path = text_format("spec.%s.%s.template", kind->specs, role);
        TREE_EACH_ITEM (port, ports)
            if (tree_integer(port, 0, "containerPort") == kind->port && *tree_string(port, "name"))
                return error_field(
                    error, path,
                    "the port %d must be named %s, or the operator adds it a second time",
                    kind->port, kind->port_name);
    }
    return kind->check_runnable ? kind->check_runnable(tree_get(job, "spec"), error) : 0;
}

/* A Service of several ports needs a name for each. */
static void name_ports(const struct kubeflow_kind *kind, const json_t *replica)
{
    const json_t *ports = service_ports(kind, replica);
    bool has_own = tree_find(ports, "name", kind->port_name);
    TREE_EACH_ITEM (port, ports) {
        if (*tree_string(port, "name"))
            continue;
        bool is_own = !has_own && tree_integer(port, 0, "containerPort") == kind->port;
        tree_set(port,
                 is_own ? json_string(kind->port_name) : json_sprintf("ferry-%zu", port_index),
                 "name");
        has_own |= is_own;
    }
}

static void write_role_defaults(const struct kubeflow_kind *kind, const char *role, json_t *replica)
{
    comparison_fill(replica, "{\"replicas\":1}");
    /* A launcher runs in a Job, which restarts it. */
    bool launches = kind->leader_launches && text_equal(role, kind->leader);
    if (!tree_get(replica, "restartPolicy"))
        tree_set_string(replica, launches ? "OnFailure" : kind->restart_policy, "restartPolicy");
    if (!kind->port_name)
        return;
    json_t *container =
        tree_find(tree_get(replica, "template", "spec", "containers"), "name", kind->container);
    if (!tree_find(tree_get(container, "ports"), "name", kind->port_name))
        json_array_append_new(
            path_ensure_array(container, "ports"),
            json_pack("{s:s, s:i}", "name", kind->port_name, "containerPort", kind->port));
}

static void write_defaults(const struct adapter *adapter, json_t *spec)
{
    const struct kubeflow_kind *kind = adapter->details;
    comparison_fill(spec, "{\"runPolicy\":{\"cleanPodPolicy\":\"None\"}}");
    if (kind->defaults)
        comparison_fill(spec, kind->defaults);
    TREE_EACH_MEMBER (role, replica, tree_get(spec, kind->specs))
        write_role_defaults(kind, role, replica);
    json_t *policy = tree_get(spec, "elasticPolicy");
    struct kubeflow_range range = kubeflow_elastic_range(
        policy, pod_sets_read_count(tree_get(spec, kind->specs, KUBEFLOW_WORKER), "replicas", 1));
    tree_set(policy, json_integer(range.least), "minReplicas");
    tree_set(policy, json_integer(range.most), "maxReplicas");
}

static void list_made_objects(const struct adapter *adapter, const json_t *job, const char *name,
                              struct references *references)
{
    (void)job;
    const struct kubeflow_kind *kind = adapter->details;
    if (kind->made_objects)
        kind->made_objects(name, references);
}

/* The operator would start an autoscaler for `metrics`, which could outgrow the charge. A pod
 * reads the range once, so that must take in every size that the job may later be given. */
static void bound_elastic_policy(json_t *policy, int64_t workers_asked, const struct pod_sets *sets)
{
    int64_t most = 0;
    POD_SETS_EACH (set, sets)
        most += MAX(set->count, set->growth_limit);
    struct kubeflow_range range = kubeflow_elastic_range(policy, workers_asked);
    tree_set(policy, json_integer(MIN(range.least, pod_sets_total(sets))), "minReplicas");
    tree_set(policy, json_integer(MIN(range.most, most)), "maxReplicas");
    tree_remove(policy, "metrics");
}

/* The operator deletes the pods with the highest indexes, so worker 0 keeps the rendezvous. */
static void resize(const struct adapter *adapter, json_t *mirror, const struct pod_set *set,
                   int64_t count, const struct pod_list *pods)
{
    (void)adapter;
    (void)pods;
    if (count < pod_sets_read_count(set->holder, "replicas", 1))
        tree_remove(mirror, "spec", "runPolicy", "schedulingPolicy", "minResources");
    tree_set(set->holder, json_integer(count), "replicas");
}

static int finish_mirror(const struct adapter *adapter, const struct mirror_draft *draft,
                         struct error *error)
{
    (void)error;
    const struct kubeflow_kind *kind = adapter->details;
    json_t *spec = tree_get(draft->mirror, "spec");
    int64_t asked =
        pod_sets_read_count(tree_get(spec, kind->specs, KUBEFLOW_WORKER), "replicas", 1);
    if (tree_get(spec, "elasticPolicy"))
        bound_elastic_policy(tree_get(spec, "elasticPolicy"), asked, draft->sets);
    POD_SETS_EACH (set, draft->sets) {
        resize(adapter, draft->mirror, set, set->count, NULL);
        name_ports(kind, set->holder);
    }
    /* A pod that has ended takes no room, and its log would go with it. */
    if (text_equal(tree_string(spec, "runPolicy", "cleanPodPolicy"), "All"))
        tree_set_string(spec, "Running", "runPolicy", "cleanPodPolicy");
    if (kind->finish_mirror)
        kind->finish_mirror(spec);
    return 0;
}

static json_t *ensure_role(json_t *specs, const char *role, const json_t *model)
{
    if (!json_is_object(tree_get(specs, role)))
        tree_set(specs, json_is_object(model) ? json_deep_copy(model) : json_object(), role);
    return tree_get(specs, role);
}

static int scale(const struct adapter *adapter, json_t *job, int64_t nodes, struct error *error)
{
    (void)error;
    const struct kubeflow_kind *kind = adapter->details;
    json_t *specs = tree_ensure(job, "spec", kind->specs);
    bool is_empty = json_object_size(specs) == 0;
    if (is_empty)
        ensure_role(specs, kind->leader ? kind->leader : KUBEFLOW_WORKER, NULL);
    json_t *leader = kind->leader ? tree_get(specs, kind->leader) : NULL;
    if (!leader)
        leader = tree_get(specs, "Master");
    if (nodes > 0) {
        int64_t workers = nodes - (leader && !kind->leader_launches);
        if (workers > 0)
            tree_set(ensure_role(specs, KUBEFLOW_WORKER, leader), json_integer(workers),
                     "replicas");
        else
            tree_remove(specs, KUBEFLOW_WORKER);
    }
    TREE_EACH_MEMBER (role, replica, specs)
        if (!tree_get(replica, "template"))
            tree_ensure(replica, "template");
    return 0;
}

const struct adapter_operations kubeflow_operations = {
    .validate = validate,
    .pod_sets = list_pod_sets,
    .label_pods = kubeflow_label_pods,
    .scale = scale,
    .observe = kubeflow_observe,
    .translate = kubeflow_translate,
    .count_pods = kubeflow_count_pods,
    .check_runnable = check_runnable,
    .write_defaults = write_defaults,
    .made_objects = list_made_objects,
    .finish_mirror = finish_mirror,
    .essential_pod = rendezvous_find_host,
    .resize = resize,
};
