/* The other objects that a job depends on. */
#include "adapters/kind.h"
#include "adapters/overrides.h"
#include "adapters/pod_template.h"
#include "common/text.h"

json_t *adapter_related_keys(const struct adapter *adapter, const json_t *job)
{
    json_t *keys = json_pack("[{s:s, s:s, s:s}]", "apiVersion", "v1", "kind", "LimitRange",
                             "namespace", tree_string(job, "metadata", "namespace"));
    if (adapter->operations->related_keys)
        adapter->operations->related_keys(job, keys);
    return keys;
}

/* `found` holds the references by "kind/name". `source` has the name under `key`. */
static void note(json_t *found, const char *kind, const json_t *source, const char *key)
{
    const char *name = tree_string(source, key);
    if (!*name)
        return;
    SCOPED_FREE char *identity = text_format("%s/%s", kind, name);
    bool optional = tree_is_true(source, "optional");
    if (!optional || !json_object_get(found, identity))
        json_object_set_new(found, identity,
                            json_pack("{s:s, s:s, s:o*}", "kind", kind, "name", name, "optional",
                                      optional ? json_true() : NULL));
}

static void note_volume(json_t *found, const json_t *volume)
{
    note(found, "ConfigMap", tree_get(volume, "configMap"), "name");
    note(found, "Secret", tree_get(volume, "secret"), "secretName");
    note(found, "Secret", tree_get(volume, "csi", "nodePublishSecretRef"), "name");
    note(found, "Secret", tree_get(volume, "azureFile"), "secretName");
    note(found, "PersistentVolumeClaim", tree_get(volume, "persistentVolumeClaim"), "claimName");
    TREE_EACH_MEMBER (type, source, volume)
        note(found, "Secret", tree_get(source, "secretRef"), "name");
    TREE_EACH_ITEM (source, tree_get(volume, "projected", "sources")) {
        note(found, "ConfigMap", tree_get(source, "configMap"), "name");
        note(found, "Secret", tree_get(source, "secret"), "name");
    }
}

static void note_template(json_t *found, const json_t *template)
{
    const json_t *spec = tree_get(template, "spec");
    note(found, "ServiceAccount", spec,
         *tree_string(spec, "serviceAccountName") ? "serviceAccountName" : "serviceAccount");
    TREE_EACH_ITEM (volume, tree_get(spec, "volumes"))
        note_volume(found, volume);
    EACH_CONTAINER (container, template) {
        TREE_EACH_ITEM (variable, tree_get(container, "env")) {
            note(found, "ConfigMap", tree_get(variable, "valueFrom", "configMapKeyRef"), "name");
            note(found, "Secret", tree_get(variable, "valueFrom", "secretKeyRef"), "name");
        }
        TREE_EACH_ITEM (source, tree_get(container, "envFrom")) {
            note(found, "ConfigMap", tree_get(source, "configMapRef"), "name");
            note(found, "Secret", tree_get(source, "secretRef"), "name");
        }
    }
}

/* Comes last, so that a Secret with another use as well is not taken for only this. */
static void note_pull_secrets(json_t *found, const json_t *template)
{
    TREE_EACH_ITEM (secret, tree_get(template, "spec", "imagePullSecrets")) {
        SCOPED_FREE char *identity = text_format("Secret/%s", tree_string(secret, "name"));
        if (tree_get(found, identity) && !tree_is_true(found, identity, "optional"))
            continue;
        note(found, "Secret", secret, "name");
        json_object_set_new(tree_get(found, identity), "imagePull", json_true());
    }
}

json_t *adapter_references(const struct adapter *adapter, const json_t *job, const json_t *related,
                           struct error *error)
{
    return adapter_references_with(adapter, job, related, NULL, error);
}

json_t *adapter_references_with(const struct adapter *adapter, const json_t *job,
                                const json_t *related, const json_t *overrides, struct error *error)
{
    bool is_edited = overrides || adapter->operations->complete || json_array_size(related) > 0;
    json_auto_t *copy = is_edited ? json_deep_copy(job) : json_incref((json_t *)job);
    struct pod_sets sets;
    json_auto_t *workload = workload_prepare(adapter, copy, related, &sets, error);
    if (!workload)
        return NULL;
    POD_SETS_EACH (set, &sets)
        if (overrides_apply(set, overrides, OVERRIDE_ADD, error) < 0)
            return NULL;
    json_auto_t *found = json_object();
    POD_SETS_EACH (set, &sets)
        note_template(found, set->template);
    POD_SETS_EACH (set, &sets)
        note_pull_secrets(found, set->template);
    /* Every namespace has these. */
    json_object_del(found, "ServiceAccount/default");
    json_object_del(found, "ConfigMap/kube-root-ca.crt");
    json_t *references = json_array();
    TREE_EACH_MEMBER (identity, reference, found)
        json_array_append(references, reference);
    return references;
}
