#include "adapters/comparison.h"

#include <inttypes.h>
#include <string.h>

#include "adapters/kind.h"
#include "adapters/paths.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"

/* Maps whose keys are the user's. An entry counts even if its value is empty. */
static const char *const text_maps[] = {"labels",       "annotations",      "matchLabels",
                                        "nodeSelector", "rayStartParams",   "options",
                                        "parameters",   "volumeAttributes", NULL};
static const char *const amount_maps[] = {"requests", "limits", "overhead", "minResources", NULL};
static const char *const quantities[] = {"sizeLimit", "divisor", NULL};

/* False, "", {} and [] mostly say nothing. Under these keys they differ from an absent member. */
static const char *const meaningful_when_empty[] = {"allowPrivilegeEscalation",
                                                    "automountServiceAccountToken",
                                                    "elasticPolicy",
                                                    "enableDNSHostnames",
                                                    "enableServiceLinks",
                                                    "gcsFaultToleranceOptions",
                                                    "hostUsers",
                                                    "labelSelector",
                                                    "namespaceSelector",
                                                    "publishNotReadyAddresses",
                                                    "runAsNonRoot",
                                                    "storageClassName",
                                                    NULL};

/* A zero mostly says something, as in `backoffLimit: 0`. Under these keys it does not. */
static const char *const meaningless_when_zero[] = {"entrypointNumCpus",   "entrypointNumGpus",
                                                    "failureThreshold",    "hostPort",
                                                    "initialDelaySeconds", "maxRestarts",
                                                    "minReadySeconds",     "nodePort",
                                                    "partition",           "periodSeconds",
                                                    "successThreshold",    "targetPort",
                                                    "timeoutSeconds",      NULL};

#define PROBE_DEFAULTS                                                                             \
    "{\"timeoutSeconds\":1,\"periodSeconds\":10,\"successThreshold\":1,\"failureThreshold\":3}"
#define CONTAINER_DEFAULTS                                                                         \
    "{\"terminationMessagePath\":\"/dev/termination-log\",\"terminationMessagePolicy\":\"File\"}"
#define MODE_DEFAULT "{\"defaultMode\":420}"

/* What Kubernetes gives the parts of a pod, by the key that they lie under. */
static const struct {
    const char *key;
    const char *defaults;
} part_defaults[] = {
    {"configMap", MODE_DEFAULT},
    {"containers", CONTAINER_DEFAULTS},
    {"downwardAPI", MODE_DEFAULT},
    {"fieldRef", "{\"apiVersion\":\"v1\"}"},
    {"httpGet", "{\"path\":\"/\",\"scheme\":\"HTTP\"}"},
    {"initContainers", CONTAINER_DEFAULTS},
    {"livenessProbe", PROBE_DEFAULTS},
    {"onPodConditions", "{\"status\":\"True\"}"},
    {"ports", "{\"protocol\":\"TCP\"}"},
    {"projected", MODE_DEFAULT},
    {"readinessProbe", PROBE_DEFAULTS},
    {"resourceFieldRef", "{\"divisor\":\"1000m\"}"},
    {"secret", MODE_DEFAULT},
    {"serviceAccountToken", "{\"expirationSeconds\":3600}"},
    {"startupProbe", PROBE_DEFAULTS},
    {"tolerations", "{\"operator\":\"Equal\"}"},
    {"volumeClaimTemplate", "{\"spec\":{\"volumeMode\":\"Filesystem\"}}"},
};

static bool is_among(const char *key, const char *const *keys)
{
    while (*keys && !text_equal(*keys, key))
        keys++;
    return *keys != NULL;
}

static void fill_from(json_t *object, const json_t *defaults)
{
    TREE_EACH_MEMBER (key, value, defaults) {
        if (tree_get(object, key))
            fill_from(tree_get(object, key), value);
        else
            json_object_set(object, key, value);
    }
}

void comparison_fill(json_t *object, const char *defaults)
{
    json_auto_t *parsed = tree_parse_stored(defaults, strlen(defaults));
    fill_from(object, parsed);
}

/* In thousandths, to which an API server rounds up. One that is too large for that is in ones. */
static json_t *normal_quantity(const json_t *value)
{
    quantity_exact exact;
    int64_t amount;
    struct error malformed;
    if (quantity_parse_exact(value, &exact, &malformed) < 0)
        return json_is_null(value) ? NULL : json_deep_copy(value);
    if (quantity_round("cpu", exact, &amount))
        return json_sprintf("%" PRId64 "m", amount);
    quantity_round("memory", exact, &amount);
    return json_sprintf("%" PRId64, amount);
}

/* An image that may move is pulled each time. */
static const char *default_pull_policy(const char *image)
{
    const char *name = strrchr(image, '/') ? strrchr(image, '/') : image;
    const char *tag = name + strcspn(name, ":@");
    bool moves = !*tag || text_equal(tag, ":latest") || text_starts_with(tag, ":latest@");
    return moves ? "Always" : "IfNotPresent";
}

static void fill_container(json_t *container)
{
    if (!tree_get(container, "imagePullPolicy"))
        tree_set_string(container, default_pull_policy(tree_string(container, "image")),
                        "imagePullPolicy");
    if (tree_get(container, "resources", "limits"))
        fill_from(tree_ensure(container, "resources", "requests"),
                  tree_get(container, "resources", "limits"));
}

static json_t *normal_member(const char *within, const char *key, const json_t *value)
{
    if (is_among(within, text_maps) && json_is_string(value))
        return json_deep_copy(value);
    if (is_among(within, amount_maps))
        return normal_quantity(value);
    if (!is_among(key, quantities))
        return comparison_normal_form(key, value);
    json_auto_t *quantity = normal_quantity(value);
    return text_equal(tree_as_string(quantity), "0m") ? NULL : TAKE(quantity);
}

static json_t *normal_object(const char *key, const json_t *value)
{
    json_t *object = json_object();
    TREE_EACH_MEMBER (name, member, value)
        tree_set(object, normal_member(key, name, member), name);
    for (size_t index = 0; index < COUNT_OF(part_defaults); index++)
        if (text_equal(part_defaults[index].key, key))
            comparison_fill(object, part_defaults[index].defaults);
    if (text_equal(key, "containers") || text_equal(key, "initContainers"))
        fill_container(object);
    return object;
}

/* Leaves an empty value as it is, since an item of a list counts even then. */
static json_t *normal_value(const char *key, const json_t *value)
{
    if (json_is_object(value))
        return normal_object(key, value);
    if (json_is_array(value)) {
        json_t *list = json_array();
        TREE_EACH_ITEM (item, value)
            json_array_append_new(list, normal_value(key, item));
        return list;
    }
    double real = json_real_value(value);
    bool is_whole =
        json_is_real(value) && real > -9e18 && real < 9e18 && real == (double)(int64_t)real;
    return is_whole ? json_integer((int64_t)real) : json_deep_copy(value);
}

static bool says_nothing(const char *key, const json_t *value)
{
    if (!value || json_is_null(value))
        return true;
    if (json_is_number(value))
        return tree_as_integer(value, 1) == 0 && is_among(key, meaningless_when_zero);
    bool is_empty = !json_is_true(value) && json_object_size(value) == 0 &&
                    json_array_size(value) == 0 && json_string_length(value) == 0;
    return is_empty && !is_among(key, meaningful_when_empty);
}

json_t *comparison_normal_form(const char *key, const json_t *value)
{
    json_auto_t *normal = normal_value(key, value);
    return says_nothing(key, normal) ? NULL : TAKE(normal);
}

static void fill_pod(json_t *spec)
{
    comparison_fill(spec, "{\"dnsPolicy\":\"ClusterFirst\",\"schedulerName\":\"default-scheduler\","
                          "\"terminationGracePeriodSeconds\":30,\"enableServiceLinks\":true}");
    if (!tree_get(spec, "serviceAccountName"))
        tree_set(spec, json_incref(tree_get(spec, "serviceAccount")), "serviceAccountName");
    tree_remove(spec, "serviceAccount");
}

/* Empty members go first, so that they take their defaults. What is filled in is respelt too. */
static json_t *normal_spec(const struct adapter *adapter, const json_t *job)
{
    json_auto_t *filled = json_pack("{s:o*}", "spec", normal_value("spec", tree_get(job, "spec")));
    path_set(filled, adapter->suspend, NULL);
    struct pod_sets sets = {0};
    if (!adapter->operations->render)
        adapter->operations->pod_sets(adapter, filled, &sets);
    POD_SETS_EACH (set, &sets)
        fill_pod(tree_get(set->template, "spec"));
    if (adapter->operations->write_defaults)
        adapter->operations->write_defaults(adapter, tree_get(filled, "spec"));
    return comparison_normal_form("spec", tree_get(filled, "spec"));
}

bool comparison_same_spec(const struct adapter *adapter, const json_t *job, const json_t *other)
{
    if (tree_equal(tree_get(job, "spec"), tree_get(other, "spec")))
        return true;
    if (!job || !other)
        return false;
    json_auto_t *left = normal_spec(adapter, job);
    json_auto_t *right = normal_spec(adapter, other);
    return tree_equal(left, right);
}
