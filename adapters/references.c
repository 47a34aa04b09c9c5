/* The other objects that a job depends on. */
#include <stdlib.h>

#include "adapters/overrides.h"
#include "adapters/pod_template.h"
#include "adapters/workload.h"
#include "common/base/map.h"
#include "common/base/text.h"

struct references {
    struct map *needs; /* by "kind/name", in the order in which they were first met */
};

size_t adapter_related_keys(const struct adapter *adapter, const json_t *job,
                            struct related_key keys[ADAPTER_RELATED_KEYS])
{
    keys[0] = (struct related_key){"v1", "LimitRange",
                                   .namespace = tree_string(job, "metadata", "namespace")};
    const struct adapter_operations *operations = adapter->operations;
    return 1 + (operations->related_keys ? operations->related_keys(job, keys + 1) : 0);
}

static void free_need(void *value)
{
    struct need *need = value;
    free(need->kind);
    free(need->name);
    free(need);
}

static void references_release(struct references *references)
{
    map_destroy(references->needs, free_need);
}

static bool is_in_every_namespace(const char *identity)
{
    return text_equal(identity, "ServiceAccount/default") ||
           text_equal(identity, "ConfigMap/kube-root-ca.crt");
}

static void note_name(struct references *found, const char *kind, const char *name, bool optional)
{
    if (!*name)
        return;
    SCOPED_FREE char *identity = text_format("%s/%s", kind, name);
    struct need *need = map_get(found->needs, identity);
    if (need) {
        need->optional &= optional;
    } else if (!is_in_every_namespace(identity)) {
        need = memory_allocate(sizeof *need);
        *need = (struct need){text_copy(kind), text_copy(name), .optional = optional};
        map_put(found->needs, identity, need);
    }
}

void references_note_made(struct references *references, const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *name = text_format_list(format, arguments);
    va_end(arguments);
    SCOPED_FREE char *identity = text_format("%s/%s", kind, name);
    struct need *need = map_get(references->needs, identity);
    if (need)
        need->optional = true;
}

/* `source` has the name under `key`. */
static void note(struct references *found, const char *kind, const json_t *source, const char *key)
{
    if (source)
        note_name(found, kind, tree_string(source, key), tree_is_true(source, "optional"));
}

static void note_volume(struct references *found, const json_t *volume)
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
static void note_volumes(struct references *found, const json_t *template)
{
    const json_t *volumes = tree_get(template, "spec", "volumes");
    if (json_array_size(volumes) == 0)
        return;
    struct map *mounts = map_create();
    EACH_CONTAINER (container, template)
        for (const char *const *list = TREE_PATH("volumeMounts", "volumeDevices"); *list; list++)
            TREE_EACH_ITEM (mount, tree_get(container, *list))
                map_put(mounts, tree_string(mount, "name"), mount);
    SCOPED(references_release) struct references spare = {map_create()};
    TREE_EACH_ITEM (volume, volumes) {
        note(found, "PersistentVolumeClaim", tree_get(volume, "persistentVolumeClaim"),
             "claimName");
        note_volume(map_get(mounts, tree_string(volume, "name")) ? found : &spare, volume);
    }
    map_destroy(mounts, NULL);
    /* These can still be copied, for a sidecar that a webhook adds. */
    MAP_EACH (struct need, need, spare.needs)
        note_name(found, need->kind, need->name, true);
}

static void note_template(struct references *found, const json_t *template)
{
    const json_t *spec = tree_get(template, "spec");
    note(found, "ServiceAccount", spec,
         *tree_string(spec, "serviceAccountName") ? "serviceAccountName" : "serviceAccount");
    note_volumes(found, template);
    EACH_CONTAINER (container, template) {
        const json_t *variables = tree_get(container, "env");
        TREE_EACH_ITEM (variable, variables) {
            const json_t *source = tree_get(variable, "valueFrom");
            note(found, "ConfigMap", tree_get(source, "configMapKeyRef"), "name");
            note(found, "Secret", tree_get(source, "secretKeyRef"), "name");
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

/* Moves the texts out of `found`. */
static struct needs take_needs(struct references *found)
{
    struct needs needs = {0};
    if (map_size(found->needs) == 0)
        return needs;
    needs.items = memory_allocate_array(map_size(found->needs), sizeof *needs.items);
    MAP_EACH (struct need, need, found->needs) {
        needs.items[needs.count++] = *need;
        *need = (struct need){0};
    }
    return needs;
}

int adapter_references(const struct adapter *adapter, const json_t *job, const json_t *related,
                       struct needs *needs, struct error *error)
{
    return adapter_references_with(adapter, job, related, NULL, needs, error);
}

int adapter_references_with(const struct adapter *adapter, const json_t *job, const json_t *related,
                            const json_t *overrides, struct needs *needs, struct error *error)
{
    *needs = (struct needs){0};
    json_auto_t *copy = overrides ? workload_copy_job(adapter, job) : NULL;
    struct pod_sets sets;
    json_auto_t *workload = copy ? workload_prepare(adapter, copy, related, &sets, error)
                                 : workload_read(adapter, job, related, &sets, error);
    if (!workload)
        return -1;
    POD_SETS_EACH (set, &sets)
        if (overrides_apply(set, overrides, OVERRIDE_ADD, error) < 0)
            return -1;
    SCOPED(references_release) struct references found = {map_create()};
    POD_SETS_EACH (set, &sets) {
        json_auto_t *template = workload_pod_template(adapter, workload, set, related, error);
        if (!template)
            return -1;
        note_template(&found, template);
    }
    if (adapter->operations->made_objects && map_size(found.needs) > 0)
        adapter->operations->made_objects(adapter, workload, tree_string(job, "metadata", "name"),
                                          &found);
    *needs = take_needs(&found);
    return 0;
}
