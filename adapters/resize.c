#include "adapters/resize.h"

#include <inttypes.h>
#include <string.h>

#include "adapters/kind.h"
#include "adapters/stamp.h"
#include "common/base/text.h"

bool adapter_resizes(const struct adapter *adapter)
{
    return adapter->resizes;
}

static int resize_set(const struct adapter *adapter, json_t *mirror, const struct pod_sets *sets,
                      const struct pod_set_placement *placed, const struct pod_list *pods,
                      struct error *error)
{
    if (placed->count < placed->minimum_count || placed->count > POD_LIMIT)
        return error_set(error, ERROR_INVALID, "pod set %s cannot run with %" PRId64 " pods",
                         placed->name, placed->count);
    POD_SETS_EACH (set, sets) {
        if (text_equal(set->name, placed->name) && set->holder) {
            adapter->operations->resize(adapter, mirror, set, placed->count, pods);
            return 0;
        }
    }
    return error_set(error, ERROR_INVALID, "the %s has no pod set %s that can be resized",
                     adapter->kind.kind, placed->name);
}

json_t *adapter_resize(const struct adapter *adapter, const json_t *mirror,
                       const struct placement *placement, const struct pod_list *pods,
                       struct error *error)
{
    if (!adapter_resizes(adapter)) {
        error_record(error, ERROR_INVALID, "a %s cannot be resized", adapter->kind.kind);
        return NULL;
    }
    json_auto_t *resized = json_deep_copy(mirror);
    struct pod_sets sets = {0};
    adapter->operations->pod_sets(adapter, resized, &sets);
    const struct pod_list none = {0};
    for (size_t index = 0; index < placement->pod_set_count; index++) {
        const struct pod_set_placement *placed = &placement->pod_sets[index];
        if (placed->resizable &&
            resize_set(adapter, resized, &sets, placed, pods ? pods : &none, error) < 0)
            return NULL;
    }
    stamp_placement(resized, placement);
    return TAKE(resized);
}

static void add_operation(json_t *patch, const char *name, const char *pointer, const json_t *value)
{
    json_array_append_new(
        patch, json_pack("{s:s, s:s, s:O*}", "op", name, "path", pointer, "value", value));
}

static char *point_at_member(const char *pointer, const char *key)
{
    SCOPED(buffer_release) struct buffer longer = {0};
    buffer_format(&longer, "%s/", pointer);
    for (; *key; key++) {
        if (*key == '~' || *key == '/')
            buffer_format(&longer, "~%d", *key == '/');
        else
            buffer_format(&longer, "%c", *key);
    }
    return text_copy(buffer_text(&longer));
}

static void add_differences(json_t *patch, const char *pointer, const json_t *before,
                            const json_t *after)
{
    if (tree_equal(before, after))
        return;
    if (json_is_object(before) && json_is_object(after)) {
        json_auto_t *members = json_copy((json_t *)before);
        json_object_update(members, (json_t *)after);
        TREE_EACH_MEMBER (key, unused, members) {
            SCOPED_FREE char *inner = point_at_member(pointer, key);
            add_differences(patch, inner, tree_get(before, key), tree_get(after, key));
        }
    } else if (json_array_size(before) > 0 && json_array_size(before) == json_array_size(after)) {
        TREE_EACH_ITEM (item, after) {
            SCOPED_FREE char *inner = text_format("%s/%zu", pointer, item_index);
            add_differences(patch, inner, json_array_get(before, item_index), item);
        }
    } else {
        add_operation(patch, !before ? "add" : after ? "replace" : "remove", pointer, after);
    }
}

json_t *adapter_resize_patch(const struct adapter *adapter, const json_t *mirror,
                             const struct placement *placement, const struct pod_list *pods,
                             struct error *error)
{
    json_auto_t *resized = adapter_resize(adapter, mirror, placement, pods, error);
    if (!resized)
        return NULL;
    json_t *patch = json_array();
    /* Unlike its resourceVersion, these stay the same while its operator writes its status. */
    for (const char *const *key = TREE_PATH("uid", "generation"); *key; key++) {
        SCOPED_FREE char *pointer = point_at_member("/metadata", *key);
        if (tree_get(mirror, "metadata", *key))
            add_operation(patch, "test", pointer, tree_get(mirror, "metadata", *key));
    }
    add_differences(patch, "", mirror, resized);
    return patch;
}

int64_t adapter_resize_generation(const json_t *mirror)
{
    SCOPED(placement_release) struct placement placement = stamp_read_placement(mirror);
    return placement.generation;
}

bool adapter_resizes_child(const struct adapter *adapter)
{
    return adapter->operations->resized_child != NULL;
}

json_t *adapter_resized_child(const struct adapter *adapter, const json_t *mirror)
{
    return adapter_resizes_child(adapter) ? adapter->operations->resized_child(mirror) : NULL;
}
