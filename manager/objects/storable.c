#include "manager/objects/storable.h"

#include <string.h>

#include "common/base/text.h"

/* A table in a watch event wraps an object in four levels, and a list or an order in fewer. Their
 * readers may allow no more than a request's body has. */
enum {
    MOST_LEVELS = TREE_DEPTH_LIMIT - 4,
    LONGEST_NUMBER = 32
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

/* One quick walk, which clears nearly every object of each fault. */
struct extent {
    size_t most_bytes; /* that its text could have */
    int levels;
    bool may_have_mark;
};

static void measure_text(const char *text, size_t length, struct extent *extent)
{
    extent->most_bytes += strlen("\\u0000") * length + strlen("\"\",");
    extent->may_have_mark |= memchr(text, *TREE_NUL_MARK, length) != NULL;
}

static void measure(json_t *value, int level, struct extent *extent)
{
    extent->most_bytes += LONGEST_NUMBER;
    if (json_is_string(value)) {
        measure_text(json_string_value(value), json_string_length(value), extent);
        return;
    }
    extent->levels = level > extent->levels ? level : extent->levels;
    if (json_is_array(value))
        TREE_EACH_ITEM (item, value)
            measure(item, level + 1, extent);
    for (void *member = json_object_iter(value); member;
         member = json_object_iter_next(value, member)) {
        const char *key = json_object_iter_key(member);
        measure_text(key, strlen(key), extent);
        measure(json_object_iter_value(member), level + 1, extent);
    }
}

int storable_check(const json_t *object, const json_t *old, int size_limit, struct error *error)
{
    struct extent extent = {0};
    measure((json_t *)object, 1, &extent);
    SCOPED_FREE char *text = extent.most_bytes > (size_t)size_limit ? tree_dump(object) : NULL;
    if (text && strlen(text) > (size_t)size_limit)
        return error_set(error, ERROR_TOO_LARGE, "the object is larger than the limit of %d bytes",
                         size_limit);
    SCOPED_FREE char *deep =
        extent.levels > MOST_LEVELS ? find_fault(object, 1, is_too_deep) : NULL;
    if (deep && tree_depth(object) > tree_depth(old))
        return error_field(error, deep + strlen("."), "is nested deeper than %d levels",
                           MOST_LEVELS);
    /* These members go to workers, where the mark must not pass for what the user wrote. */
    for (const char *const *key = TREE_PATH("spec", "data"); *key && extent.may_have_mark; key++) {
        const json_t *value = tree_get(object, *key);
        SCOPED_FREE char *marked = find_fault(value, 1, had_nul);
        if (marked && !tree_equal(value, tree_get(old, *key))) {
            SCOPED_FREE char *path = text_format("%s%s", *key, marked);
            return error_field(error, path, "must not hold a NUL character");
        }
    }
    return 0;
}
