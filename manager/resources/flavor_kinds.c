/* Kueue's ResourceFlavor, Topology and WorkloadPriorityClass. */
#include "common/base/text.h"
#include "common/kube/selector.h"
#include "manager/resources/behavior.h"
#include "manager/resources/rules.h"

#define HOSTNAME_LABEL "kubernetes.io/hostname"
#define TOPOLOGY_NOTE "a job's topology annotation works with any node label, and on any flavor"

/* Kueue's limits. */
enum {
    FLAVOR_ENTRY_LIMIT = 8,
    LEVEL_LIMIT = 16
};

static const struct field flavor_spec[] = {
    {"nodeLabels", .type = FIELD_LABELS},
    {"nodeTaints", FIELD_OBJECT, FIELD_LIST, .members = fields_of_taint},
    {"tolerations", FIELD_OBJECT, FIELD_LIST, .members = fields_of_toleration},
    {"topologyName", FIELD_STRING, FIELD_IGNORED, .form = NAME_DNS_SUBDOMAIN,
     .note = TOPOLOGY_NOTE},
    {0},
};

static int admit_flavor(json_t *object, const json_t *old, struct findings *findings,
                        struct error *error)
{
    (void)findings;
    const json_t *spec = tree_ensure(object, "spec");
    TREE_EACH_MEMBER (key, value, spec) {
        SCOPED_FREE char *path = text_format("spec.%s", key);
        if (rules_at_most(value, FLAVOR_ENTRY_LIMIT, path, error) < 0)
            return -1;
    }
    if (selector_validate_taints(tree_get(spec, "nodeTaints"), "spec.nodeTaints", error) < 0 ||
        selector_validate_tolerations(tree_get(spec, "tolerations"), "spec.tolerations", error) < 0)
        return -1;
    if (*tree_string(spec, "topologyName") && json_object_size(tree_get(spec, "nodeLabels")) == 0)
        return error_field(error, "spec.nodeLabels", "must not be empty when topologyName is set");
    if (!*tree_string(old, "spec", "topologyName"))
        return 0;
    return rules_immutable(object, old, error, "spec", "topologyName");
}

static void write_taints(struct buffer *text, const json_t *taints)
{
    TREE_EACH_ITEM (taint, taints) {
        const char *value = tree_string(taint, "value");
        column_separate(text);
        buffer_format(text, "%s%s%s:%s", tree_string(taint, "key"), *value ? "=" : "", value,
                      tree_string(taint, "effect"));
    }
}

static const struct column flavor_columns[] = {
    NAME_COLUMN,
    {"Node Labels", "The nodes that it stands for", .path = TREE_PATH("spec", "nodeLabels")},
    AGE_COLUMN,
    {"Taints", "What jobs must tolerate", TREE_PATH("spec", "nodeTaints"), write_taints,
     COLUMN_WIDE},
    {"Topology", "The Topology of its nodes", TREE_PATH("spec", "topologyName"),
     .flags = COLUMN_WIDE},
    {0},
};

static const struct resource_behavior flavor_behavior = {
    .fields = (const struct field[]){{"spec", FIELD_OBJECT, .members = flavor_spec}, {0}},
    .admit = admit_flavor,
    .columns = flavor_columns,
};

const struct resource resource_flavor_resource = {
    IN_KUEUE_GROUP("resourceflavors"), .kind = "ResourceFlavor",
    .singular = "resourceflavor",      .short_names = NAMES("flavor", "flavors", "rf"),
    .behavior = &flavor_behavior,
};

static const struct field level_fields[] = {
    {"nodeLabel", FIELD_STRING, FIELD_REQUIRED, .form = NAME_LABEL_KEY},
    {0},
};

static const struct field topology_spec[] = {
    {"levels", FIELD_OBJECT, FIELD_REQUIRED | FIELD_LIST | FIELD_IGNORED, level_fields,
     .note = TOPOLOGY_NOTE},
    {0},
};

static bool ends_at_hosts(const json_t *topology)
{
    const json_t *levels = tree_get(topology, "spec", "levels");
    const json_t *lowest = json_array_get(levels, json_array_size(levels) - 1);
    return text_equal(tree_string(lowest, "nodeLabel"), HOSTNAME_LABEL);
}

static int admit_topology(json_t *object, const json_t *old, struct findings *findings,
                          struct error *error)
{
    (void)findings;
    const json_t *levels = tree_get(object, "spec", "levels");
    if (rules_at_most(levels, LEVEL_LIMIT, "spec.levels", error) < 0 ||
        rules_unique(levels, "nodeLabel", "spec.levels", error) < 0)
        return -1;
    if (tree_find(levels, "nodeLabel", HOSTNAME_LABEL) && !ends_at_hosts(object))
        return error_field(error, "spec.levels", "may have " HOSTNAME_LABEL " only as the last");
    if (ends_at_hosts(object) && ends_at_hosts(old))
        return 0;
    return rules_immutable(object, old, error, "spec", "levels");
}

static void write_levels(struct buffer *text, const json_t *levels)
{
    TREE_EACH_ITEM (level, levels) {
        column_separate(text);
        buffer_append_text(text, tree_string(level, "nodeLabel"));
    }
}

static const struct column topology_columns[] = {
    NAME_COLUMN,
    {"Levels", "Node labels, widest first", TREE_PATH("spec", "levels"), .write = write_levels},
    AGE_COLUMN,
    {0},
};

static const struct resource_behavior topology_behavior = {
    .fields =
        (const struct field[]){{"spec", FIELD_OBJECT, FIELD_REQUIRED, .members = topology_spec},
                               {0}},
    .admit = admit_topology,
    .columns = topology_columns,
};

const struct resource topology_resource = {
    IN_KUEUE_GROUP("topologies"),   .kind = "Topology",
    .singular = "topology",         .short_names = NAMES("topo"),
    .behavior = &topology_behavior,
};

static const struct field priority_fields[] = {
    {"value", FIELD_INTEGER, FIELD_REQUIRED, .minimum = INT32_MIN},
    {"description", .type = FIELD_STRING},
    {0},
};

static const struct column priority_columns[] = {
    NAME_COLUMN, {"Value", "Higher goes first", TREE_PATH("value"), .flags = COLUMN_NUMBER},
    AGE_COLUMN,  {"Description", "What it is for", TREE_PATH("description"), .flags = COLUMN_WIDE},
    {0},
};

static const struct resource_behavior priority_behavior = {
    .fields = priority_fields,
    .columns = priority_columns,
};

const struct resource workload_priority_class_resource = {
    IN_KUEUE_GROUP("workloadpriorityclasses"),
    .kind = "WorkloadPriorityClass",
    .singular = "workloadpriorityclass",
    .short_names = NAMES("wpc"),
    .behavior = &priority_behavior,
};
