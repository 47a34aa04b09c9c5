/* The small stand-in for a job that the manager keeps in memory. */
#include "adapters/kind.h"
#include "adapters/paths.h"
#include "common/model/marks.h"

static void share_members(json_t *target, const json_t *source, const char *const *keys)
{
    for (; *keys; keys++) {
        json_t *value = json_object_get(source, *keys);
        if (value)
            json_object_set_nocheck(target, *keys, value);
    }
}

/* A JobKind may name a field that holds anything, but only a flag or a number is ever read. */
static void share_setting(json_t *outline, const json_t *job, const char *path)
{
    json_t *value = path_get(job, path);
    if (json_is_boolean(value) || json_is_integer(value))
        path_set(outline, path, json_incref(value));
}

json_t *adapter_outline(const struct adapter *adapter, const json_t *job)
{
    const json_t *metadata = tree_get(job, "metadata");
    json_t *outline = json_object();
    share_members(outline, job, TREE_PATH("apiVersion", "kind"));
    share_members(
        tree_ensure(outline, "metadata"), metadata,
        TREE_PATH("name", "namespace", "uid", "labels", "creationTimestamp", "generation"));
    json_auto_t *annotations = json_object();
    share_members(annotations, tree_get(metadata, "annotations"),
                  TREE_PATH(ANNOTATION_STATE, ANNOTATION_MESSAGE, ANNOTATION_CLUSTER,
                            ANNOTATION_STALE_SINCE, ANNOTATION_FINISHED_AT, ANNOTATION_SIZE,
                            ANNOTATION_RECOVERIES));
    if (json_object_size(annotations) > 0)
        tree_set(outline, TAKE(annotations), "metadata", "annotations");
    share_setting(outline, job, adapter->suspend);
    share_setting(outline, job, adapter->ttl);
    share_members(outline, job, TREE_PATH("status"));
    return outline;
}
