/* The fields of a pod template, as of Kubernetes 1.34. Those that Ferry only passes on are listed
 * so that they are not taken for misspellings, and are left for the worker to check. */
#include <string.h>

#include "adapters/pod_template.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"
#include "common/kube/selector.h"

enum {
    CONTAINER_LIMIT = 100
};

static int check_resource(const char *resource, const json_t *value, const char *path,
                          struct error *error)
{
    static const char *const standard[] = {"cpu", "memory", "ephemeral-storage", NULL};
    bool is_known = strchr(resource, '/') || text_starts_with(resource, "hugepages-");
    for (const char *const *name = standard; *name && !is_known; name++)
        is_known = text_equal(*name, resource);
    if (!is_known) {
        const char *nearest = suggest_nearest(resource, standard);
        if (strcasestr(resource, "gpu"))
            nearest = "nvidia.com/gpu";
        return error_field(error, path, "\"%s\" is not a resource (%s%s%s)", resource,
                           nearest ? "did you mean \"" : "",
                           nearest ? nearest : "a device needs a prefix, as in nvidia.com/gpu",
                           nearest ? "\"?" : "");
    }
    quantity_exact exact;
    if (name_is_extended_resource(resource) && quantity_parse_exact(value, &exact, error) == 0 &&
        exact % 1000000000 != 0)
        return error_field(error, path, "%s must be a whole number", resource);
    return 0;
}

int pod_template_check_resources(json_t *resources, const char *path, struct findings *findings,
                                 struct error *error)
{
    (void)findings;
    const json_t *limits = tree_get(resources, "limits");
    TREE_EACH_MEMBER (resource, limit, limits)
        if (check_resource(resource, limit, path, error) < 0)
            return -1;
    TREE_EACH_MEMBER (resource, value, tree_get(resources, "requests")) {
        if (check_resource(resource, value, path, error) < 0)
            return -1;
        if (!tree_get(limits, resource))
            continue;
        int64_t request = quantity_amount(resource, value);
        int64_t limit = quantity_amount(resource, tree_get(limits, resource));
        if (request > limit || (request < limit && name_is_extended_resource(resource)))
            return error_field(error, path, "the request for %s (%s) must %s its limit (%s)",
                               resource, quantity_format(resource, request).text,
                               request > limit ? "not be above" : "equal",
                               quantity_format(resource, limit).text);
    }
    return 0;
}

const struct field pod_template_resources_fields[] = {
    {"requests", .type = FIELD_AMOUNTS},
    {"limits", .type = FIELD_AMOUNTS},
    {"claims", FIELD_OBJECT, .flags = FIELD_LIST},
    {0},
};

const struct field pod_template_variable_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"value", .type = FIELD_STRING},
    {"valueFrom", .type = FIELD_OBJECT},
    {0},
};

static const struct field mount_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"mountPath", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"subPath", .type = FIELD_STRING},
    {"subPathExpr", .type = FIELD_STRING},
    {"readOnly", .type = FIELD_BOOLEAN},
    {.name = "recursiveReadOnly"},
    {.name = "mountPropagation"},
    {0},
};

static const struct field container_fields[] = {
    {"name", .type = FIELD_STRING},
    {"image", .type = FIELD_STRING},
    {"command", FIELD_STRING, .flags = FIELD_LIST},
    {"args", FIELD_STRING, .flags = FIELD_LIST},
    {"workingDir", .type = FIELD_STRING},
    {"env", FIELD_OBJECT, .flags = FIELD_LIST, .members = pod_template_variable_fields},
    {"envFrom", FIELD_OBJECT, .flags = FIELD_LIST},
    {"resources", FIELD_OBJECT, .members = pod_template_resources_fields,
     .check = pod_template_check_resources},
    {"restartPolicy", FIELD_STRING, .choices = FIELD_CHOICES("Always", "OnFailure", "Never")},
    {"ports", FIELD_OBJECT, .flags = FIELD_LIST},
    {"volumeMounts", FIELD_OBJECT, .flags = FIELD_LIST | FIELD_EVOLVING, .members = mount_fields},
    {"imagePullPolicy", FIELD_STRING, .choices = FIELD_CHOICES("Always", "IfNotPresent", "Never")},
    {.name = "lifecycle"},
    {.name = "livenessProbe"},
    {.name = "readinessProbe"},
    {.name = "resizePolicy"},
    {.name = "restartPolicyRules"},
    {.name = "securityContext"},
    {.name = "startupProbe"},
    {.name = "stdin"},
    {.name = "stdinOnce"},
    {.name = "terminationMessagePath"},
    {.name = "terminationMessagePolicy"},
    {.name = "tty"},
    {.name = "volumeDevices"},
    {0},
};

static const struct field requirement_fields[] = {
    {"key", FIELD_STRING, .flags = FIELD_REQUIRED, .form = NAME_LABEL_KEY},
    {"operator", FIELD_STRING, .flags = FIELD_REQUIRED,
     .choices = FIELD_CHOICES("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")},
    {"values", FIELD_STRING, .flags = FIELD_LIST},
    {0},
};

static const struct field term_fields[] = {
    {"matchExpressions", FIELD_OBJECT, .flags = FIELD_LIST, .members = requirement_fields},
    {"matchFields", FIELD_OBJECT, .flags = FIELD_LIST, .members = requirement_fields},
    {0},
};

static const struct field required_nodes_fields[] = {
    {"nodeSelectorTerms", FIELD_OBJECT, .flags = FIELD_LIST | FIELD_REQUIRED,
     .members = term_fields},
    {0},
};

static int check_required_nodes(json_t *required, const char *path, struct findings *findings,
                                struct error *error)
{
    (void)findings;
    SCOPED_FREE char *terms_path = text_format("%s.nodeSelectorTerms", path);
    return selector_validate_node_terms(tree_get(required, "nodeSelectorTerms"), terms_path, error);
}

static const struct field node_affinity_fields[] = {
    {"requiredDuringSchedulingIgnoredDuringExecution", FIELD_OBJECT,
     .members = required_nodes_fields, .check = check_required_nodes},
    {"preferredDuringSchedulingIgnoredDuringExecution", FIELD_OBJECT, .flags = FIELD_LIST},
    {0},
};

static const struct field affinity_fields[] = {
    {"nodeAffinity", FIELD_OBJECT, .members = node_affinity_fields},
    {"podAffinity", .type = FIELD_OBJECT},
    {"podAntiAffinity", .type = FIELD_OBJECT},
    {0},
};

static const struct field volume_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED, .form = NAME_DNS_LABEL},
    {"configMap", .type = FIELD_OBJECT},
    {"secret", .type = FIELD_OBJECT},
    {"persistentVolumeClaim", .type = FIELD_OBJECT},
    {"projected", .type = FIELD_OBJECT},
    {0},
};

static const struct field named_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {0},
};

/* Kubernetes allows one without a name, as charts often render it. */
static const struct field pull_secret_fields[] = {{"name", .type = FIELD_STRING}, {0}};

static const struct field pod_spec_fields[] = {
    {"containers", FIELD_OBJECT, .flags = FIELD_LIST | FIELD_EVOLVING, .members = container_fields},
    {"initContainers", FIELD_OBJECT, .flags = FIELD_LIST | FIELD_EVOLVING,
     .members = container_fields},
    {"resources", FIELD_OBJECT, .members = pod_template_resources_fields,
     .check = pod_template_check_resources},
    {"overhead", .type = FIELD_AMOUNTS},
    {"restartPolicy", FIELD_STRING, .choices = FIELD_CHOICES("Always", "OnFailure", "Never")},
    {"nodeSelector", .type = FIELD_LABELS},
    {"nodeName", FIELD_STRING, .form = NAME_DNS_SUBDOMAIN},
    {"affinity", FIELD_OBJECT, .members = affinity_fields},
    {"tolerations", FIELD_OBJECT, .flags = FIELD_LIST, .members = fields_of_toleration},
    {"volumes", FIELD_OBJECT, .flags = FIELD_LIST | FIELD_OPEN, .members = volume_fields},
    {"imagePullSecrets", FIELD_OBJECT, .flags = FIELD_LIST, .members = pull_secret_fields},
    {"schedulingGates", FIELD_OBJECT, .flags = FIELD_LIST, .members = named_fields},
    {"priorityClassName", FIELD_STRING, .form = NAME_DNS_SUBDOMAIN},
    {"serviceAccountName", FIELD_STRING, .form = NAME_DNS_SUBDOMAIN},
    {"serviceAccount", FIELD_STRING, .form = NAME_DNS_SUBDOMAIN},
    {"activeDeadlineSeconds", FIELD_INTEGER, .minimum = 1},
    {"terminationGracePeriodSeconds", .type = FIELD_INTEGER},
    {.name = "automountServiceAccountToken"},
    {.name = "dnsConfig"},
    {.name = "dnsPolicy"},
    {.name = "enableServiceLinks"},
    {.name = "ephemeralContainers"},
    {.name = "hostAliases"},
    {.name = "hostIPC"},
    {.name = "hostNetwork"},
    {.name = "hostPID"},
    {.name = "hostUsers"},
    {.name = "hostname"},
    {.name = "hostnameOverride"},
    {.name = "os"},
    {.name = "preemptionPolicy"},
    {.name = "priority"},
    {.name = "readinessGates"},
    {.name = "resourceClaims"},
    {.name = "runtimeClassName"},
    {.name = "schedulerName"},
    {.name = "securityContext"},
    {.name = "setHostnameAsFQDN"},
    {.name = "shareProcessNamespace"},
    {.name = "subdomain"},
    {.name = "topologySpreadConstraints"},
    /* Knative adds these. */
    {.name = "containerConcurrency"},
    {.name = "idleTimeoutSeconds"},
    {.name = "responseStartTimeoutSeconds"},
    {.name = "timeoutSeconds"},
    {0},
};

static int check_topology(json_t *metadata, const char *path, struct findings *findings,
                          struct error *error)
{
    const json_t *annotations = tree_get(metadata, "annotations");
    if (tree_get(annotations, KUEUE_REQUIRED_TOPOLOGY) &&
        tree_get(annotations, KUEUE_PREFERRED_TOPOLOGY))
        return error_field(error, path, "may have %s or %s, but not both", KUEUE_REQUIRED_TOPOLOGY,
                           KUEUE_PREFERRED_TOPOLOGY);
    TREE_EACH_MEMBER (key, value, annotations) {
        if ((text_equal(key, KUEUE_REQUIRED_TOPOLOGY) ||
             text_equal(key, KUEUE_PREFERRED_TOPOLOGY)) &&
            name_check(NAME_LABEL_KEY, tree_as_string(value), path, error) < 0)
            return -1;
        if (text_starts_with(key, "kueue.x-k8s.io/podset-slice-") ||
            text_starts_with(key, "kai.scheduler/segment-"))
            findings_warn(findings,
                          "%s: Ferry does not honour %s; it places a pod set as one piece", path,
                          key);
    }
    return 0;
}

const struct field pod_template_fields[] = {
    {"metadata", FIELD_OBJECT, .members = fields_of_metadata, .check = check_topology},
    {"spec", FIELD_OBJECT, .flags = FIELD_EVOLVING, .members = pod_spec_fields},
    {"apiVersion", FIELD_STRING, .choices = FIELD_CHOICES("v1")},
    {"kind", FIELD_STRING, .choices = FIELD_CHOICES("Pod")},
    {0},
};

static int check_containers(json_t *spec, const char *path, struct error *error)
{
    static const struct field identity[] = {
        {"name", FIELD_STRING, .flags = FIELD_REQUIRED, .form = NAME_DNS_LABEL},
        {"image", FIELD_STRING, .flags = FIELD_REQUIRED},
        {0},
    };
    static const struct field lists[] = {
        {"containers", FIELD_OBJECT, .flags = FIELD_LIST | FIELD_REQUIRED | FIELD_OPEN,
         .members = identity},
        {"initContainers", FIELD_OBJECT, .flags = FIELD_LIST | FIELD_OPEN, .members = identity},
    };
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        if (fields_check_member(spec, path, &lists[index], NULL, error) < 0)
            return -1;
    return 0;
}

int pod_template_check_whole(json_t *template, const char *path, struct findings *findings,
                             struct error *error)
{
    /* Published examples have these, though no schema allows them. */
    tree_remove(template, "apiVersion");
    tree_remove(template, "kind");
    SCOPED_FREE char *spec_path = text_format("%s.spec", path);
    if (check_containers(tree_get(template, "spec"), spec_path, error) < 0)
        return -1;
    if (pod_template_container(template, CONTAINER_LIMIT))
        return error_field(error, spec_path, "has more than %d containers", CONTAINER_LIMIT);
    json_auto_t *names = json_array();
    EACH_CONTAINER (container, template) {
        if (tree_contains_string(names, tree_string(container, "name")))
            return error_field(error, spec_path, "has two containers named \"%s\"",
                               tree_string(container, "name"));
        json_array_append(names, tree_get(container, "name"));
    }
    if (json_array_size(tree_get(template, "spec", "resourceClaims")) > 0)
        findings_warn(findings,
                      "%s.resourceClaims: Ferry neither charges for nor fits claimed devices",
                      spec_path);
    return 0;
}
