#include "manager/scheduler/configuration/settings.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/reservation.h"

struct settings {
    struct map *objects[KIND_COUNT];
    bool knows_default;
    const json_t *default_class;
};

static const char *const kind_names[KIND_COUNT] = {
    [KIND_NAMESPACE] = "Namespace",
    [KIND_PRIORITY_CLASS] = "PriorityClass",
    [KIND_WORKLOAD_PRIORITY_CLASS] = "WorkloadPriorityClass",
    [KIND_FLAVOR] = "ResourceFlavor",
    [KIND_COHORT] = "Cohort",
    [KIND_CLUSTER_QUEUE] = "ClusterQueue",
    [KIND_LOCAL_QUEUE] = "LocalQueue",
    [KIND_WORKER_CLUSTER] = "WorkerCluster",
    [KIND_CLUSTER_SET] = "ClusterSet",
    [KIND_ADMISSION_CHECK] = "AdmissionCheck",
    [KIND_MULTIKUEUE_CONFIG] = "MultiKueueConfig",
    [KIND_MULTIKUEUE_CLUSTER] = "MultiKueueCluster",
    [KIND_RESERVATION] = RESERVATION_KIND,
};

const char *settings_kind_name(enum object_kind kind)
{
    return kind_names[kind];
}

enum object_kind settings_kind_of(const json_t *object)
{
    enum object_kind kind = 0;
    while (kind < KIND_COUNT && !text_equal(kind_names[kind], tree_string(object, "kind")))
        kind++;
    return kind;
}

char *settings_key_of(enum object_kind kind, const json_t *object)
{
    const char *name = tree_string(object, "metadata", "name");
    if (kind != KIND_LOCAL_QUEUE)
        return text_copy(name);
    return text_format("%s/%s", tree_string(object, "metadata", "namespace"), name);
}

/* A copy without status or versions, so that writing a status does not look like an edit. */
static json_t *essence_of(const json_t *object)
{
    static const char *const paths[][3] = {
        {"metadata", "name"},
        {"metadata", "namespace"},
        {"metadata", "labels"},
        {"metadata", "annotations"},
        {"spec"},
        {"value"},
        {"globalDefault"},
        {"preemptionPolicy"},
    };
    json_t *essence = json_object();
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        tree_set_path(essence, json_deep_copy(tree_get_path(object, paths[i])), paths[i]);
    return essence;
}

struct settings *settings_create(void)
{
    struct settings *settings = memory_allocate(sizeof(*settings));
    for (int kind = 0; kind < KIND_COUNT; kind++)
        settings->objects[kind] = map_create();
    return settings;
}

void settings_destroy(struct settings *settings)
{
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        MAP_EACH (json_t, object, settings->objects[kind])
            json_decref(object);
        map_destroy(settings->objects[kind], NULL);
    }
    free(settings);
}

bool settings_put(struct settings *settings, enum object_kind kind, const char *key,
                  const json_t *object)
{
    json_auto_t *essence = object ? essence_of(object) : NULL;
    json_t *previous = map_get(settings->objects[kind], key);
    if (essence && kind == KIND_NAMESPACE)
        tree_set_string(essence, key, "metadata", "labels", "kubernetes.io/metadata.name");
    if (tree_equal(previous, essence))
        return false;
    if (essence)
        map_put(settings->objects[kind], key, TAKE(essence));
    else
        map_remove(settings->objects[kind], key);
    json_decref(previous);
    settings->knows_default = false;
    return true;
}

const json_t *settings_get(const struct settings *settings, enum object_kind kind, const char *key)
{
    return map_get(settings->objects[kind], key);
}

const struct map *settings_all(const struct settings *settings, enum object_kind kind)
{
    return settings->objects[kind];
}

/* Priorities */

struct priority_class settings_choose_class(const char *workload_class, const char *pod_class)
{
    if (!text_is_empty(workload_class))
        return (struct priority_class){KIND_WORKLOAD_PRIORITY_CLASS, workload_class};
    return (struct priority_class){KIND_PRIORITY_CLASS,
                                   text_is_empty(pod_class) ? NULL : pod_class};
}

/* Every Kubernetes cluster has these. */
static const struct {
    const char *name;
    int32_t value;
} built_in_classes[] = {{"system-cluster-critical", 2000000000},
                        {"system-node-critical", 2000001000}};

/* As in Kubernetes, the lowest of several global defaults wins. */
const json_t *settings_default_class(struct settings *settings)
{
    if (settings->knows_default)
        return settings->default_class;
    const json_t *lowest = NULL;
    MAP_EACH (json_t, object, settings->objects[KIND_PRIORITY_CLASS])
        if (tree_is_true(object, "globalDefault") &&
            tree_integer(object, 0, "value") < tree_integer(lowest, INT64_MAX, "value"))
            lowest = object;
    settings->knows_default = true;
    settings->default_class = lowest;
    return lowest;
}

bool settings_priority(struct settings *settings, struct priority_class class, int32_t *priority)
{
    const json_t *object = class.name ? settings_get(settings, class.kind, class.name) : NULL;
    *priority =
        (int32_t)tree_integer(object ? object : settings_default_class(settings), 0, "value");
    if (object || !class.name)
        return true;
    for (size_t i = 0; class.kind == KIND_PRIORITY_CLASS && i < COUNT_OF(built_in_classes); i++)
        if (text_equal(class.name, built_in_classes[i].name)) {
            *priority = built_in_classes[i].value;
            return true;
        }
    return false;
}
