#include "manager/objects/storable.h"

#include <string.h>

#include "common/base/text.h"

/* A table in a watch event wraps an object in four levels, and a list or an order in fewer. Their
 * readers may allow no more than a request's body has. */
enum {
    MOST_LEVELS = TREE_DEPTH_LIMIT - 4
};

/* Such a value, or a key of it, came from the attached cluster with a NUL. */
static bool had_nul(const json_t *value, int level)
{
    (void)level;
    TREE_EACH_MEMBER (key, member, value)
        if (strstr(key, TREE_NUL_MARK))
            return true;
    return strstr(tree_as_string(value), TREE_NUL_MARK);
}

static bool is_too_deep(const json_t *value, int level)
{
    return level > MOST_LEVELS && (json_is_object(value) || json_is_array(value));
}

/* The path within `value` of the first thing at fault, for the caller to free(); or NULL. */
static char *find_fault(const json_t *value, int level, bool (*is_fault)(const json_t *, int))
{
    if (is_fault(value, level))
        return text_copy("");
    TREE_EACH_ITEM (item, value) {
        SCOPED_FREE char *rest = find_fault(item, level + 1, is_fault);
        if (rest)
            return text_format("[%zu]%s", item_index, rest);
    }
    TREE_EACH_MEMBER (key, member, value) {
        SCOPED_FREE char *rest = find_fault(member, level + 1, is_fault);
        if (rest)
            return text_format(".%s%s", key, rest);
    }
    return NULL;
}

int storable_check(const json_t *object, const json_t *old, struct error *error)
{
    SCOPED_FREE char *deep = find_fault(object, 1, is_too_deep);
    if (deep && tree_depth(object) > tree_depth(old))
        return error_field(error, deep + strlen("."), "is nested deeper than %d levels",
                           MOST_LEVELS);
    /* These members go to workers, where the mark must not pass for what the user wrote. */
    for (const char *const *key = TREE_PATH("spec", "data"); *key; key++) {
        const json_t *value = tree_get(object, *key);
        SCOPED_FREE char *marked = find_fault(value, 1, had_nul);
        if (marked && !tree_equal(value, tree_get(old, *key))) {
            SCOPED_FREE char *path = text_format("%s%s", *key, marked);
            return error_field(error, path, "must not hold a NUL character");
        }
    }
    return 0;
}
