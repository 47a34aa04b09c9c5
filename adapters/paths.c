#include "adapters/paths.h"

#include <string.h>

#include "common/base/text.h"

json_t *path_get(const json_t *root, const char *path)
{
    if (!path)
        return NULL;
    SCOPED_FREE char *keys = text_copy(path);
    json_t *value = (json_t *)root;
    for (char *rest = keys; rest;)
        value = json_object_get(value, strsep(&rest, "."));
    return value;
}

void path_set(json_t *root, const char *path, json_t *value)
{
    if (!path) {
        json_decref(value);
        return;
    }
    SCOPED_FREE char *keys = text_copy(path);
    char *rest = keys;
    const char *key = strsep(&rest, ".");
    for (; rest; key = strsep(&rest, "."))
        root = value ? tree_ensure(root, key) : tree_get(root, key);
    tree_set(root, value, key);
}

json_t *path_ensure_array(json_t *object, const char *key)
{
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}
