/* JSON merge patch, RFC 7386. */
#include "common/document/patch.h"

static void merge_into(json_t *target, const json_t *patch)
{
    TREE_EACH_MEMBER (key, value, patch) {
        if (json_is_null(value))
            json_object_del(target, key);
        else if (json_is_object(value))
            merge_into(tree_ensure(target, key), value);
        else
            json_object_set_new(target, key, json_deep_copy(value));
    }
}

json_t *patch_merge(const json_t *object, const json_t *patch)
{
    if (!json_is_object(patch))
        return json_deep_copy(patch);
    json_t *result = json_is_object(object) ? json_deep_copy(object) : json_object();
    merge_into(result, patch);
    return result;
}
