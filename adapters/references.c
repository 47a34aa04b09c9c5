/* The other objects that a job depends on. */
#include "adapters/kind.h"
#include "adapters/overrides.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"

json_t *adapter_related_keys(const struct adapter *adapter, const json_t *job)
{
    json_t *keys = json_pack("[{s:s, s:s, s:s}]", "apiVersion", "v1", "kind", "LimitRange",
                             "namespace", tree_string(job, "metadata", "namespace"));
    if (adapter->operations->related_keys)
        adapter->operations->related_keys(job, keys);
    return keys;
}

/* `found` holds the references by "kind/name". */
static void note_name(json_t *found, const char *kind, const char *name, bool optional)
{
    if (!*name)
        return;
    SCOPED_FREE char *identity = text_format("%s/%s", kind, name);
    if (!optional || !json_object_get(found, identity))
        json_object_set_new(found, identity,
                            json_pack("{s:s, s:s, s:o*}", "kind", kind, "name", name, "optional",
                                      optional ? json_true() : NULL));
}

/* `source` has the name under `key`. */
static void note(json_t *found, const char *kind, const json_t *source, const char *key)
{
    note_name(found, kind, tree_string(source, key), tree_is_true(source, "optional"));
}

static void note_volume(json_t *found, const json_t *volume)
{
    note(found, "ConfigMap", tree_get(volume, "configMap"), "name");
    note(found, "Secret", tree_get(volume, "secret"), "secretName");
    note(found, "Secret", tree_get(volume, "csi", "nodePublishSecretRef"), "name");
    note(found, "Secret", tree_get(volume, "azureFile"), "secretName");
    TREE_EACH_MEMBER (type, source, volume)
        note(found, "Secret", tree_get(source, "secretRef"), "name");
    TREE_EACH_ITEM (source, tree_get(volume, "projected", "sources")) {
        note(found, "ConfigMap", tree_get(source, "configMap"), "name");
        note(found, "Secret", tree_get(source, "secret"), "name");
    }
}

/* A kubelet sets up only the volumes that a container uses, but the scheduler wants every claim. */
static void note_volumes(json_t *found, const json_t *template)
{
    json_auto_t *used = json_object();
    EACH_CONTAINER (container, template)
        for (const char *const *list = TREE_PATH("volumeMounts", "volumeDevices"); *list; list++)
            TREE_EACH_ITEM (mount, tree_get(container, *list))
                tree_set(used, json_true(), tree_string(mount, "name"));
    json_auto_t *spare = json_object();
    TREE_EACH_ITEM (volume, tree_get(template, "spec", "volumes")) {
        note(found, "PersistentVolumeClaim", tree_get(volume, "persistentVolumeClaim"),
             "claimName");
        note_volume(tree_get(used, tree_string(volume, "name")) ? found : spare, volume);
    }
    /* These can still be copied, for a sidecar that a webhook adds. */
    TREE_EACH_MEMBER (identity, reference, spare)
        note_name(found, tree_string(reference, "kind"), tree_string(reference, "name"), true);
}

static void note_template(json_t *found, const json_t *template)
{
    const json_t *spec = tree_get(template, "spec");
    note(found, "ServiceAccount", spec,
         *tree_string(spec, "serviceAccountName") ? "serviceAccountName" : "serviceAccount");
    note_volumes(found, template);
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
    /* A kubelet only warns of one that is missing, and the image may need none. */
    TREE_EACH_ITEM (secret, tree_get(spec, "imagePullSecrets"))
        note_name(found, "Secret", tree_string(secret, "name"), true);
}

static void excuse_made_objects(json_t *found, const struct adapter *adapter, const json_t *job,
                                const json_t *workload)
{
    json_auto_t *made = json_array();
    if (adapter->operations->made_objects)
        adapter->operations->made_objects(adapter, workload, tree_string(job, "metadata", "name"),
                                          made);
    TREE_EACH_ITEM (identity, made)
        tree_set(tree_get(found, tree_as_string(identity)), json_true(), "optional");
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
    POD_SETS_EACH (set, &sets) {
        json_auto_t *template = workload_pod_template(adapter, workload, set, related, error);
        if (!template)
            return NULL;
        note_template(found, template);
    }
    excuse_made_objects(found, adapter, job, workload);
    /* Every namespace has these. */
    json_object_del(found, "ServiceAccount/default");
    json_object_del(found, "ConfigMap/kube-root-ca.crt");
    json_t *references = json_array();
    TREE_EACH_MEMBER (identity, reference, found)
        json_array_append(references, reference);
    return references;
}
