/* Ferry's WorkerCluster and ClusterSet. schema/crds has the same fields. */
#include <inttypes.h>

#include "adapters/overrides.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/model/marks.h"
#include "manager/resources/behavior.h"
#include "manager/resources/rules.h"

enum {
    NODE_GROUP_LIMIT = 64,
    NODES_PER_GROUP_LIMIT = 100000
};

static bool is_gpu(const char *resource)
{
    return text_ends_with(resource, "/gpu");
}

static bool is_cpu(const char *resource)
{
    return text_equal(resource, "cpu");
}

static bool is_memory(const char *resource)
{
    return text_equal(resource, "memory");
}

/* "free/allocatable" for each resource that is wanted, such as the GPUs of each maker. */
static void write_free(struct buffer *text, const json_t *status, bool (*wanted)(const char *))
{
    TREE_EACH_MEMBER (name, total, tree_get(status, "allocatable")) {
        if (!wanted(name))
            continue;
        column_separate(text);
        buffer_format(text, "%s/%s",
                      quantity_format(name, amounts_get(tree_get(status, "free"), name)).text,
                      quantity_format(name, quantity_amount(name, total)).text);
    }
}

static void write_free_gpus(struct buffer *text, const json_t *status)
{
    write_free(text, status, is_gpu);
}

static void write_free_cpus(struct buffer *text, const json_t *status)
{
    write_free(text, status, is_cpu);
}

static void write_free_memory(struct buffer *text, const json_t *status)
{
    write_free(text, status, is_memory);
}

static void write_promised_gpus(struct buffer *text, const json_t *promised)
{
    TREE_EACH_MEMBER (name, amount, promised) {
        if (!is_gpu(name))
            continue;
        column_separate(text);
        column_write_plain(text, amount);
    }
}

#define FREE_COLUMNS                                                                               \
    {"Free GPUs", "Free and allocatable", TREE_PATH("status"), .write = write_free_gpus},          \
        {"Free CPUs", "Free and allocatable", TREE_PATH("status"), .write = write_free_cpus},      \
        AGE_COLUMN,                                                                                \
    {                                                                                              \
        "Free Memory", "Free and allocatable", TREE_PATH("status"), write_free_memory, COLUMN_WIDE \
    }

#define PROMISED_COLUMN                                                                            \
    {                                                                                              \
        "Promised GPUs", "Free, but held for waiting jobs", TREE_PATH("status", "promised"),       \
            write_promised_gpus, COLUMN_WIDE                                                       \
    }

static int check_positive_duration(json_t *value, const char *path, struct findings *findings,
                                   struct error *error)
{
    (void)findings;
    int64_t duration = 0;
    if (clock_parse_duration(tree_as_string(value), &duration) && duration > 0)
        return 0;
    return error_field(error, path, "must be longer than zero");
}

static const struct field node_group_fields[] = {
    {"name", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_LABEL},
    {"maxNodes", FIELD_INTEGER, FIELD_REQUIRED, .maximum = NODES_PER_GROUP_LIMIT},
    {"allocatable", FIELD_AMOUNTS, .flags = FIELD_REQUIRED},
    {"labels", .type = FIELD_LABELS},
    {"taints", FIELD_OBJECT, FIELD_LIST, .members = fields_of_taint},
    {0},
};

static const struct field worker_spec[] = {
    {"unschedulable", .type = FIELD_BOOLEAN},
    {"drain", .type = FIELD_BOOLEAN},
    {"startTimeout", FIELD_DURATION, .check = check_positive_duration},
    {"finishTimeout", .type = FIELD_DURATION},
    {"recoveryTimeout", FIELD_DURATION, .check = check_positive_duration},
    {"maxGracePeriod", .type = FIELD_DURATION},
    {"steerPods", .type = FIELD_BOOLEAN},
    {"avoidSuspectNodes", .type = FIELD_BOOLEAN},
    {"autoscaling", FIELD_OBJECT, FIELD_LIST, .members = node_group_fields},
    {"overrides", FIELD_OBJECT, FIELD_LIST, override_fields,
     .check = overrides_check_free_of_charge},
    {0},
};

static int admit_worker(json_t *object, const json_t *old, struct findings *findings,
                        struct error *error)
{
    const char *name = tree_string(object, "metadata", "name");
    const json_t *groups = tree_get(object, "spec", "autoscaling");
    if (name_check(NAME_LABEL_VALUE, name, "metadata.name", error) < 0 ||
        rules_at_most(groups, NODE_GROUP_LIMIT, "spec.autoscaling", error) < 0 ||
        rules_unique(groups, "name", "spec.autoscaling", error) < 0 ||
        overrides_check_mergeable(object, old, error) < 0)
        return -1;
    tree_set_string(object, name, "metadata", "labels", LABEL_CLUSTER_NAME);
    rules_default(object, "10m", "spec", "startTimeout");
    rules_warn_of_unknown_annotations(object, NAMES(ANNOTATION_FORGET), findings);
    return 0;
}

static void write_worker_state(struct buffer *text, const json_t *cluster)
{
    const json_t *ready = tree_find(tree_get(cluster, "status", "conditions"), "type", "Ready");
    buffer_append_text(text,
                       text_equal(tree_string(ready, "status"), "True") ? "Ready" : "NotReady");
    if (tree_is_true(cluster, "spec", "drain"))
        buffer_append_text(text, ",Draining");
    else if (tree_is_true(cluster, "spec", "unschedulable"))
        buffer_append_text(text, ",Cordoned");
}

static void write_ready_nodes(struct buffer *text, const json_t *status)
{
    buffer_format(text, "%" PRId64 "/%" PRId64, tree_integer(status, 0, "readyNodes"),
                  tree_integer(status, 0, "nodes"));
}

static const struct column worker_columns[] = {
    NAME_COLUMN,
    {"Status", "Whether it takes jobs", .write = write_worker_state},
    {"Backend", "How its agent runs jobs", .path = TREE_PATH("status", "backend")},
    {"Nodes", "Ready and all", TREE_PATH("status"), .write = write_ready_nodes},
    {"Jobs", "Jobs placed on it", TREE_PATH("status", "jobs"), .flags = COLUMN_NUMBER},
    FREE_COLUMNS,
    PROMISED_COLUMN,
    MESSAGE_COLUMN,
    {0},
};

static const struct resource_behavior worker_behavior = {
    .fields = (const struct field[]){{"spec", FIELD_OBJECT, .members = worker_spec}, {0}},
    .admit = admit_worker,
    .columns = worker_columns,
};

const struct resource worker_cluster_resource = {
    IN_FERRY_GROUP("workerclusters"), .kind = "WorkerCluster", .singular = "workercluster",
    .short_names = NAMES("wc"),       .has_status = true,      .behavior = &worker_behavior,
};

static const struct field set_spec[] = {
    {"clusters", FIELD_STRING, FIELD_LIST, .form = NAME_DNS_SUBDOMAIN},
    {"clusterSelector", FIELD_OBJECT, .check = rules_check_selector},
    {"strategy", FIELD_STRING, .choices = FIELD_CHOICES("Spread", "Pack", "Ordered")},
    {"onClusterLost", FIELD_STRING, .choices = FIELD_CHOICES("Wait", "Requeue")},
    {"onNodeLost", FIELD_STRING, .choices = FIELD_CHOICES("Wait", "Requeue")},
    {"lostAfter", FIELD_DURATION, .check = check_positive_duration},
    {0},
};

static int admit_set(json_t *object, const json_t *old, struct findings *findings,
                     struct error *error)
{
    (void)old;
    json_t *spec = tree_ensure(object, "spec");
    const json_t *clusters = tree_get(spec, "clusters");
    const json_t *selector = tree_get(spec, "clusterSelector");
    if (clusters && selector)
        return error_field(error, "spec", "takes clusters or clusterSelector, not both");
    if (!clusters && !selector)
        return error_field(
            error, "spec",
            "needs clusters or clusterSelector; the selector {} takes every cluster");
    if (clusters && json_array_size(clusters) == 0)
        findings_warn(findings, "spec.clusters is empty, so jobs that use this set will wait");
    rules_default(spec, "Spread", "strategy");
    rules_default(spec, "Wait", "onClusterLost");
    rules_default(spec, "15m", "lostAfter");
    return rules_unique(clusters, NULL, "spec.clusters", error);
}

static void write_ready_clusters(struct buffer *text, const json_t *status)
{
    int64_t missing = (int64_t)json_array_size(tree_get(status, "missingClusters"));
    buffer_format(text, "%" PRId64 "/%" PRId64, tree_integer(status, 0, "readyClusters"),
                  tree_integer(status, 0, "clusters") + missing);
}

static void write_node_policy(struct buffer *text, const json_t *spec)
{
    const char *own = tree_string(spec, "onNodeLost");
    buffer_append_text(text, *own ? own : tree_string(spec, "onClusterLost"));
}

static const struct column set_columns[] = {
    NAME_COLUMN,
    {"Strategy", "How it picks a cluster", .path = TREE_PATH("spec", "strategy")},
    ACTIVE_COLUMN,
    {"Clusters", "Ready and all", TREE_PATH("status"), .write = write_ready_clusters},
    FREE_COLUMNS,
    {"On Lost", "What happens to the jobs of a silent cluster", TREE_PATH("spec", "onClusterLost"),
     .flags = COLUMN_WIDE},
    {"On Node Lost", "What happens to a job with a pod on a lost node", TREE_PATH("spec"),
     write_node_policy, COLUMN_WIDE},
    PROMISED_COLUMN,
    MESSAGE_COLUMN,
    {0},
};

static const struct resource_behavior set_behavior = {
    .fields = (const struct field[]){{"spec", FIELD_OBJECT, .members = set_spec}, {0}},
    .admit = admit_set,
    .columns = set_columns,
};

const struct resource cluster_set_resource = {
    IN_FERRY_GROUP("clustersets"), .kind = "ClusterSet", .singular = "clusterset",
    .short_names = NAMES("cset"),  .has_status = true,   .behavior = &set_behavior,
};
