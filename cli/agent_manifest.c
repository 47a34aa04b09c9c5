#include "cli/agent_manifest.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/adapter.h"
#include "adapters/auxiliary.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/kube/names.h"

/* The name of every object and of their namespace. That is not the manager's namespace, so that
 * deleting the manifest cannot take the manager's volume with it. */
#define NAME "ferry-agent"
#define RBAC_GROUP "rbac.authorization.k8s.io"
#define CREDENTIAL_FOLDER "/etc/ferry"
#define CREDENTIAL_KEY "kubeconfig"
#define ALL_NAMESPACES "*"

enum {
    IMAGE_USER = 65532,
    HEALTH_PORT = 8081,
    CREDENTIAL_MODE = 0440
};

static json_t *new_labels(void)
{
    return json_pack("{ss ss}", "app.kubernetes.io/name", NAME, "app.kubernetes.io/instance", NAME);
}

/* Returns the object that it appended. `namespace` is NULL for a cluster-wide one. */
static json_t *add_object(json_t *objects, const char *api_version, const char *kind,
                          const char *namespace)
{
    json_t *object =
        json_pack("{ss ss s{ss ss* so}}", "apiVersion", api_version, "kind", kind, "metadata",
                  "name", NAME, "namespace", namespace, "labels", new_labels());
    json_array_append_new(objects, object);
    return object;
}

/* Takes over `verbs`, and returns the rule that it appended. */
static json_t *add_rule(json_t *rules, const char *group, const char *resource, json_t *verbs)
{
    json_t *rule =
        json_pack("{s[s] s[s] so}", "apiGroups", group, "resources", resource, "verbs", verbs);
    json_array_append_new(rules, rule);
    return rule;
}

/* A Role, or a ClusterRole if `namespace` is NULL, bound to the agent. Returns its rules. */
static json_t *add_role(json_t *objects, const char *namespace)
{
    const char *kind = namespace ? "Role" : "ClusterRole";
    json_t *role = add_object(objects, RBAC_GROUP "/v1", kind, namespace);
    json_t *binding = add_object(objects, RBAC_GROUP "/v1",
                                 namespace ? "RoleBinding" : "ClusterRoleBinding", namespace);
    tree_set(binding, json_pack("{ss ss ss}", "apiGroup", RBAC_GROUP, "kind", kind, "name", NAME),
             "roleRef");
    tree_set(binding,
             json_pack("[{ss ss ss}]", "kind", "ServiceAccount", "name", NAME, "namespace", NAME),
             "subjects");
    tree_set(role, json_array(), "rules");
    return tree_get(role, "rules");
}

/* A mirror's companions are of the namespaced auxiliary kinds in its own API group. */
static void add_companion_rules(json_t *rules, const char *group)
{
    const struct auxiliary_kind *auxiliary;
    for (size_t index = 0; (auxiliary = auxiliary_kind_at(index)); index++)
        if (auxiliary->namespaced && text_equal(auxiliary->kind.group, group))
            add_rule(rules, group, auxiliary->kind.plural,
                     json_pack("[sss]", "get", "create", "delete"));
}

static void add_job_rules(json_t *rules)
{
    for (size_t index = 0; index < adapter_count(); index++) {
        const struct adapter_kind *kind = adapter_kind(adapter_at(index));
        add_rule(rules, kind->group, kind->plural,
                 json_pack("[ssssss]", "get", "list", "watch", "create", "patch", "delete"));
        add_companion_rules(rules, kind->group);
    }
    add_rule(rules, "batch", "jobs/status", json_pack("[s]", "patch"));
    const char *const copied[] = {"configmaps", "secrets"};
    for (size_t index = 0; index < COUNT_OF(copied); index++)
        add_rule(rules, "", copied[index],
                 json_pack("[ssssss]", "get", "list", "watch", "create", "update", "delete"));
    add_rule(rules, "", "persistentvolumeclaims",
             json_pack("[ssss]", "get", "list", "watch", "create"));
    add_rule(rules, "", "serviceaccounts", json_pack("[ss]", "list", "watch"));
    add_rule(rules, "", "pods", json_pack("[s]", "delete"));
    add_rule(rules, "", "pods/log", json_pack("[s]", "get"));
    add_rule(rules, "", "events", json_pack("[ss]", "list", "watch"));
    add_rule(rules, "apps", "replicasets", json_pack("[s]", "get"));
}

static void add_access(json_t *objects, const json_t *namespaces)
{
    add_object(objects, "v1", "ServiceAccount", NAME);
    json_t *rules = add_role(objects, NULL);
    add_rule(rules, "", "nodes", json_pack("[ss]", "list", "watch"));
    add_rule(rules, "", "pods", json_pack("[ss]", "list", "watch"));
    add_rule(rules, "", "namespaces", json_pack("[ss]", "list", "watch"));
    add_rule(rules, "scheduling.k8s.io", "priorityclasses", json_pack("[ss]", "list", "watch"));
    add_rule(rules, "node.k8s.io", "runtimeclasses", json_pack("[ss]", "list", "watch"));
    json_t *identity = add_rule(rules, "", "namespaces", json_pack("[s]", "get"));
    tree_set(identity, json_pack("[s]", "kube-system"), "resourceNames");
    TREE_EACH_ITEM (item, namespaces) {
        const char *namespace = tree_as_string(item);
        add_job_rules(text_equal(namespace, ALL_NAMESPACES) ? rules : add_role(objects, namespace));
    }
}

static json_t *new_container(const char *image, const json_t *namespaces)
{
    json_t *arguments = json_pack("[sssss]", "agent", "--manager",
                                  CREDENTIAL_FOLDER "/" CREDENTIAL_KEY, "--backend", "kubernetes");
    json_array_append_new(arguments, json_string("--health-listen"));
    json_array_append_new(arguments, json_sprintf("0.0.0.0:%d", HEALTH_PORT));
    TREE_EACH_ITEM (namespace, namespaces) {
        json_array_append_new(arguments, json_string("--namespace"));
        json_array_append(arguments, namespace);
    }
    json_t *container = json_pack("{ss ss so}", "name", "agent", "image", image, "args", arguments);
    tree_set(container,
             json_pack("{s{ss si} si si}", "httpGet", "path", "/healthz", "port", HEALTH_PORT,
                       "timeoutSeconds", 10, "failureThreshold", 6),
             "livenessProbe");
    tree_set(container, json_pack("{ss ss}", "cpu", "100m", "memory", "128Mi"), "resources",
             "requests");
    tree_set(container,
             json_pack("{sb sb s{s[s]}}", "allowPrivilegeEscalation", false,
                       "readOnlyRootFilesystem", true, "capabilities", "drop", "ALL"),
             "securityContext");
    tree_set(container,
             json_pack("[{ss ss sb}]", "name", "credential", "mountPath", CREDENTIAL_FOLDER,
                       "readOnly", true),
             "volumeMounts");
    return container;
}

/* Takes over `container`. */
static void add_deployment(json_t *objects, const char *credential, json_t *container)
{
    /* The manager takes one agent per cluster, so the old pod has to go first. */
    json_t *spec = tree_ensure(add_object(objects, "apps/v1", "Deployment", NAME), "spec");
    tree_set(spec, json_integer(1), "replicas");
    tree_set_string(spec, "Recreate", "strategy", "type");
    tree_set(spec, new_labels(), "selector", "matchLabels");

    /* The checksum makes a new credential restart the agent. */
    char checksum[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(credential, strlen(credential), checksum);
    json_t *metadata = tree_ensure(spec, "template", "metadata");
    tree_set(metadata, new_labels(), "labels");
    tree_set_string(metadata, checksum, "annotations", "ferry.dev/credential-checksum");

    json_t *pod = tree_ensure(spec, "template", "spec");
    tree_set_string(pod, NAME, "serviceAccountName");
    tree_set(pod, json_false(), "enableServiceLinks");
    tree_set(pod,
             json_pack("{sb si si si s{ss}}", "runAsNonRoot", true, "runAsUser", IMAGE_USER,
                       "runAsGroup", IMAGE_USER, "fsGroup", IMAGE_USER, "seccompProfile", "type",
                       "RuntimeDefault"),
             "securityContext");
    tree_set(pod, json_pack("[o]", container), "containers");
    tree_set(pod,
             json_pack("[{ss s{ss si}}]", "name", "credential", "secret", "secretName", NAME,
                       "defaultMode", CREDENTIAL_MODE),
             "volumes");
}

static int check_image(const char *image, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@[]";
    if (text_is_empty(image) || image[strspn(image, allowed)] != '\0')
        return error_field(error, "--image", "\"%s\" is not an image name", image);
    return 0;
}

/* Each namespace once, or "*" alone. New reference. */
static json_t *choose_namespaces(const json_t *given, struct error *error)
{
    json_auto_t *chosen = json_array();
    TREE_EACH_ITEM (item, given) {
        const char *name = tree_as_string(item);
        if (!text_equal(name, ALL_NAMESPACES) &&
            name_check(NAME_DNS_LABEL, name, "--worker-namespace", error) < 0)
            return NULL;
        if (!tree_contains_string(chosen, name))
            json_array_append(chosen, item);
    }
    if (tree_contains_string(chosen, ALL_NAMESPACES))
        return json_pack("[s]", ALL_NAMESPACES);
    return json_array_size(chosen) > 0 ? json_incref(chosen) : json_pack("[s]", "default");
}

json_t *agent_manifest(const struct agent_manifest_options *options, struct error *error)
{
    const char *image = options->image ? options->image : AGENT_MANIFEST_DEFAULT_IMAGE;
    if (check_image(image, error) < 0)
        return NULL;
    json_auto_t *namespaces = choose_namespaces(options->namespaces, error);
    if (!namespaces)
        return NULL;

    json_t *objects = json_array();
    add_object(objects, "v1", "Namespace", NULL);
    add_access(objects, namespaces);
    SCOPED_FREE char *encoded =
        crypto_base64_encode(options->credential, strlen(options->credential));
    tree_set_string(add_object(objects, "v1", "Secret", NAME), encoded, "data", CREDENTIAL_KEY);
    add_deployment(objects, options->credential, new_container(image, namespaces));
    return objects;
}
