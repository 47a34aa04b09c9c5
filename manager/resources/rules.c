#include "manager/resources/rules.h"

#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/marks.h"

void rules_default_path(json_t *object, const char *text, const char *const *path)
{
    const json_t *value = tree_get_path(object, path);
    if (!value || text_equal(json_string_value(value), ""))
        tree_set_path(object, json_string(text), path);
}

int rules_immutable_path(const json_t *object, const json_t *old, const char *const *path,
                         struct error *error)
{
    if (!old || tree_equal(tree_get_path(object, path), tree_get_path(old, path)))
        return 0;
    SCOPED(buffer_release) struct buffer field = {0};
    for (; *path; path++)
        buffer_format(&field, "%s%s", field.length > 0 ? "." : "", *path);
    return error_field(error, buffer_text(&field),
                       "is immutable; delete the %s and create it again to change it",
                       tree_string(object, "kind"));
}

int rules_at_most(const json_t *collection, size_t limit, const char *path, struct error *error)
{
    size_t count = json_array_size(collection) + json_object_size(collection);
    if (count <= limit)
        return 0;
    return error_field(error, path, "must have at most %zu entries, not %zu", limit, count);
}

int rules_unique(const json_t *list, const char *key, const char *path, struct error *error)
{
    json_auto_t *seen = json_object();
    TREE_EACH_ITEM (item, list) {
        const char *name = key ? tree_string(item, key) : tree_as_string(item);
        if (json_object_get(seen, name))
            return error_field(error, path, "\"%.300s\" appears twice", name);
        json_object_set_new(seen, name, json_true());
    }
    return 0;
}

void rules_rename(json_t *object, const char *from, const char *to)
{
    json_t *value = json_object_get(object, from);
    if (value && !json_is_null(value))
        json_object_set(object, to, value);
    json_object_del(object, from);
}

int rules_check_selector(json_t *selector, const char *path, struct findings *findings,
                         struct error *error)
{
    (void)findings;
    /* Dropping a misspelt member would leave {}, which selects everything. */
    TREE_EACH_MEMBER (key, value, selector)
        if (!text_equal(key, "matchLabels") && !text_equal(key, "matchExpressions"))
            return error_field(error, path,
                               "takes only matchLabels and matchExpressions, not \"%.100s\"", key);
    return selector_validate(selector, path, error);
}

void rules_warn_of_unknown_annotations(const json_t *object, const char *const *known,
                                       struct findings *findings)
{
    TREE_EACH_MEMBER (key, value, tree_get(object, "metadata", "annotations")) {
        if (!text_starts_with(key, "ferry.dev/") || text_equal(key, ANNOTATION_MOVED_FROM))
            continue;
        bool is_known = false;
        for (const char *const *name = known; *name; name++)
            is_known = is_known || text_equal(*name, key);
        if (is_known)
            continue;
        const char *nearest = suggest_nearest(key, known);
        SCOPED_FREE char *hint = nearest ? text_format(" (did you mean \"%s\"?)", nearest) : NULL;
        findings_warn(findings, "the annotation \"%s\" means nothing on a %s%s", key,
                      tree_string(object, "kind"), hint ? hint : "");
    }
}
