/* MultiKueue's AdmissionCheck, MultiKueueConfig and MultiKueueCluster. */
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/resources/behavior.h"
#include "manager/resources/rules.h"

/* MultiKueue's limit. A ClusterSet has none. */
enum {
    CONFIG_CLUSTER_LIMIT = 20
};

static const struct field parameter_fields[] = {
    {"apiGroup", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_SUBDOMAIN},
    {"kind", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"name", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_LABEL},
    {0},
};

static const struct field check_spec[] = {
    {"controllerName", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"parameters", FIELD_OBJECT, .members = parameter_fields},
    {0},
};

static int upgrade_check(json_t *object, const json_t *old, struct findings *findings,
                         struct error *error)
{
    (void)old;
    static const struct field delay = {"retryDelayMinutes", FIELD_INTEGER, .flags = FIELD_IGNORED};
    if (fields_check_member(tree_get(object, "spec"), "spec", &delay, findings, error) < 0)
        return -1;
    tree_remove(object, "spec", delay.name);
    return 0;
}

static int admit_check(json_t *object, const json_t *old, struct findings *findings,
                       struct error *error)
{
    const json_t *spec = tree_get(object, "spec");
    if (!text_equal(tree_string(spec, "controllerName"), MANAGED_BY))
        findings_warn(findings, "spec.controllerName is accepted, but Ferry does not honour it: "
                                "queues that use any check but " MANAGED_BY " admit no jobs");
    else if (!text_equal(tree_string(spec, "parameters", "kind"), "MultiKueueConfig"))
        findings_warn(findings, "spec.parameters does not name a MultiKueueConfig, so queues that "
                                "use this check have no clusters");
    return rules_immutable(object, old, error, "spec", "controllerName");
}

static const struct column check_columns[] = {
    NAME_COLUMN,
    {"Controller", "What carries it out", .path = TREE_PATH("spec", "controllerName")},
    {"Parameters", "The object that configures it",
     .path = TREE_PATH("spec", "parameters", "name")},
    ACTIVE_COLUMN,
    AGE_COLUMN,
    MESSAGE_COLUMN,
    {0},
};

static const struct resource_behavior check_behavior = {
    .upgrade = upgrade_check,
    .fields =
        (const struct field[]){{"spec", FIELD_OBJECT, FIELD_REQUIRED, .members = check_spec}, {0}},
    .admit = admit_check,
    .columns = check_columns,
};

const struct resource admission_check_resource = {
    IN_KUEUE_GROUP("admissionchecks"), .kind = "AdmissionCheck", .singular = "admissioncheck",
    .short_names = NAMES("ac"),        .has_status = true,       .behavior = &check_behavior,
};

static const struct field config_spec[] = {
    {"clusters", FIELD_STRING, FIELD_REQUIRED | FIELD_LIST, .form = NAME_DNS_SUBDOMAIN},
    {"quotaManagement", FIELD_STRING, .choices = FIELD_CHOICES("Manual", "Automated")},
    {0},
};

static int admit_config(json_t *object, const json_t *old, struct findings *findings,
                        struct error *error)
{
    (void)old;
    if (text_equal(tree_string(object, "spec", "quotaManagement"), "Automated"))
        findings_warn(findings, "spec.quotaManagement is accepted, but Ferry does not honour it: "
                                "a ClusterQueue has the quota that its spec gives");
    const json_t *clusters = tree_get(object, "spec", "clusters");
    if (rules_at_most(clusters, CONFIG_CLUSTER_LIMIT, "spec.clusters", error) < 0)
        return -1;
    return rules_unique(clusters, NULL, "spec.clusters", error);
}

static const struct column config_columns[] = {
    NAME_COLUMN,
    {"Clusters", "Its members", .path = TREE_PATH("spec", "clusters")},
    AGE_COLUMN,
    {0},
};

static const struct resource_behavior config_behavior = {
    .fields =
        (const struct field[]){{"spec", FIELD_OBJECT, FIELD_REQUIRED, .members = config_spec}, {0}},
    .admit = admit_config,
    .columns = config_columns,
};

const struct resource multikueue_config_resource = {
    IN_KUEUE_GROUP("multikueueconfigs"), .kind = "MultiKueueConfig",
    .singular = "multikueueconfig",      .short_names = NAMES("mkconf"),
    .behavior = &config_behavior,
};

static const char *const sources[] = {"kubeConfig", "clusterProfileRef"};

static const struct field kubeconfig_fields[] = {
    {"location", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"locationType", FIELD_STRING, .choices = FIELD_CHOICES("Secret", "Path")},
    {0},
};

static const struct field profile_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {0},
};

static const struct field source_fields[] = {
    {"kubeConfig", FIELD_OBJECT, .members = kubeconfig_fields},
    {"clusterProfileRef", FIELD_OBJECT, .members = profile_fields},
    {0},
};

static const struct field cluster_spec[] = {
    {"clusterSource", FIELD_OBJECT, FIELD_REQUIRED | FIELD_IGNORED, source_fields,
     .note = "the cluster's agent connects to the manager instead (see \"ferry cluster add\")"},
    {0},
};

static int upgrade_cluster(json_t *object, const json_t *old, struct findings *findings,
                           struct error *error)
{
    (void)old, (void)findings, (void)error;
    json_t *spec = tree_get(object, "spec");
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (tree_get(spec, sources[i]))
            tree_set(spec, json_incref(tree_get(spec, sources[i])), "clusterSource", sources[i]);
        tree_remove(spec, sources[i]);
    }
    return 0;
}

static void downgrade_cluster(json_t *object)
{
    tree_set(object, json_incref(tree_get(object, "spec", "clusterSource")), "spec");
}

static int admit_cluster(json_t *object, const json_t *old, struct findings *findings,
                         struct error *error)
{
    (void)old, (void)findings;
    json_t *source = tree_get(object, "spec", "clusterSource");
    if (json_object_size(source) != 1)
        return error_field(error, "spec.clusterSource",
                           "must have exactly one of kubeConfig and clusterProfileRef");
    if (tree_get(source, "kubeConfig"))
        rules_default(source, "Secret", "kubeConfig", "locationType");
    return 0;
}

static const struct resource_behavior cluster_behavior = {
    .upgrade = upgrade_cluster,
    .fields =
        (const struct field[]){{"spec", FIELD_OBJECT, FIELD_REQUIRED, .members = cluster_spec},
                               {0}},
    .admit = admit_cluster,
    .downgrade = downgrade_cluster,
    .columns = (const struct column[]){NAME_COLUMN, ACTIVE_COLUMN, AGE_COLUMN, MESSAGE_COLUMN, {0}},
};

const struct resource multikueue_cluster_resource = {
    IN_KUEUE_GROUP("multikueueclusters"),
    .kind = "MultiKueueCluster",
    .singular = "multikueuecluster",
    .short_names = NAMES("mkc"),
    .has_status = true,
    .behavior = &cluster_behavior,
};
