#include "common/document/patch_ownership.h"

#include <string.h>

#include "common/base/text.h"
#include "common/document/patch_lists.h"

/* In a field set, marks a keyed item as owned itself, apart from its members. */
#define ITSELF "."

enum {
    PREFIX_LENGTH = 2,
    LONGEST_PATH = 256
};

/* Half of a selector means something else, so each has one owner. */
static bool is_atomic(const char *name)
{
    return text_ends_with(name, "Selector") || text_equal(name, "selector") ||
           text_equal(name, "nodeLabels");
}

static json_t *outline_value(const json_t *value, const char *parent, const char *name);

static char *item_branch(const json_t *item, const struct patch_list *list, int64_t occurrence)
{
    json_auto_t *key = json_object();
    if (list->key)
        tree_set(key, json_incref(json_object_get(item, list->key)), list->key);
    if (list->second_key) {
        json_t *second = json_incref(json_object_get(item, list->second_key));
        tree_set(key, second ? second : tree_new_string(list->second_default), list->second_key);
    }
    /* Kubernetes lets a pod name one variable twice, and both must survive an apply. */
    if (occurrence > 1)
        tree_set(key, json_integer(occurrence), "occurrence");
    SCOPED_FREE char *text = tree_dump_canonical(list->key ? key : item);
    return text_format("%s:%s", list->key ? "k" : "v", text);
}

static json_t *outline_list(const json_t *items, const struct patch_list *list)
{
    json_t *outline = json_object();
    json_auto_t *counts = json_object();
    TREE_EACH_ITEM (item, items) {
        SCOPED_FREE char *first = item_branch(item, list, 1);
        int64_t occurrence = tree_integer(counts, 0, first) + 1;
        tree_set(counts, json_integer(occurrence), first);
        SCOPED_FREE char *branch = item_branch(item, list, occurrence);
        tree_set(outline, outline_value(item, "", list->field), branch);
    }
    return outline;
}

static json_t *outline_value(const json_t *value, const char *parent, const char *name)
{
    const struct patch_list *list = patch_list_find(parent, name);
    if (list && json_is_array(value))
        return outline_list(value, list);
    if (list || !json_is_object(value) || is_atomic(name))
        return json_pack("[O]", value);
    json_t *outline = json_object();
    TREE_EACH_MEMBER (key, member, value) {
        SCOPED_FREE char *branch = text_format("f:%s", key);
        tree_set(outline, outline_value(member, name, key), branch);
    }
    return outline;
}

json_t *outline_from_object(const json_t *object)
{
    return outline_value(object, "", "");
}

static json_t *restore_value(const json_t *outline, const char *parent, const char *name)
{
    if (json_is_array(outline))
        return json_deep_copy(json_array_get(outline, 0));
    bool is_list = patch_list_find(parent, name) != NULL;
    json_t *value = is_list ? json_array() : json_object();
    TREE_EACH_MEMBER (branch, child, outline) {
        const char *key = branch + PREFIX_LENGTH;
        if (is_list)
            json_array_append_new(value, restore_value(child, "", name));
        else
            json_object_set_new(value, key, restore_value(child, name, key));
    }
    return value;
}

json_t *outline_to_object(const json_t *outline)
{
    return restore_value(outline, "", "");
}

/* Branches that only `live` has keep their places, and the rest come in the applied order. */
json_t *outline_overlay(const json_t *live, const json_t *applied)
{
    if (!json_is_object(live) || !json_is_object(applied))
        return json_deep_copy(applied);
    json_t *result = json_object();
    const char *next = tree_first_key(applied);
    TREE_EACH_MEMBER (branch, child, live) {
        bool placed = !json_object_get(applied, branch);
        if (placed)
            json_object_set(result, branch, child);
        for (; !placed && next; next = tree_next_key(applied, next)) {
            const json_t *present = json_object_get(live, next);
            tree_set(result, outline_overlay(present, tree_value_of_key(next)), next);
            placed = present != NULL;
        }
    }
    for (; next; next = tree_next_key(applied, next))
        tree_set(result, json_deep_copy(tree_value_of_key(next)), next);
    return result;
}

/* The server keeps fields of its own in these, which have no recorded owner. */
static bool is_shared_with_server(const char *branch)
{
    return text_equal(branch, "f:metadata") || text_equal(branch, "f:labels") ||
           text_equal(branch, "f:annotations");
}

/* The members that identify the item at a branch, or NULL if it is not a keyed item. */
static json_t *item_key(const char *branch)
{
    return text_starts_with(branch, "k:") ? json_loads(branch + PREFIX_LENGTH, 0, NULL) : NULL;
}

static json_t *branch_without(const json_t *outline, const char *name, const json_t *dropped,
                              const json_t *kept)
{
    if (!json_is_object(outline) || json_object_size(dropped) == 0)
        return json_incref((json_t *)outline);
    json_auto_t *key = item_key(name);
    json_t *result = json_object();
    TREE_EACH_MEMBER (branch, child, outline) {
        const json_t *child_dropped = json_object_get(dropped, branch);
        const json_t *child_kept = json_object_get(kept, branch);
        json_auto_t *rest = branch_without(child, branch, child_dropped, child_kept);
        if (!child_dropped || child_kept || json_object_get(key, branch + PREFIX_LENGTH) ||
            (is_shared_with_server(branch) && json_object_size(rest) > 0))
            json_object_set(result, branch, rest);
    }
    return result;
}

json_t *outline_without(const json_t *outline, const json_t *dropped, const json_t *kept)
{
    return branch_without(outline, "", dropped, kept);
}

json_t *field_set_of_changes(const json_t *before, const json_t *after)
{
    json_t *set = json_object();
    TREE_EACH_MEMBER (branch, child, after) {
        const json_t *earlier = json_object_get(before, branch);
        json_auto_t *inside = field_set_of_changes(earlier, child);
        if (!earlier && branch[0] == 'k' && json_object_size(inside) > 0)
            json_object_set_new(inside, ITSELF, json_object());
        bool changed = json_is_object(earlier) && json_is_object(child)
                           ? json_object_size(inside) > 0
                           : !tree_equal(earlier, child);
        if (changed)
            json_object_set(set, branch, inside);
    }
    return set;
}

void field_set_add(json_t *set, const json_t *more)
{
    TREE_EACH_MEMBER (branch, child, more)
        field_set_add(tree_ensure(set, branch), child);
}

json_t *field_set_difference(const json_t *set, const json_t *other)
{
    json_t *difference = json_object();
    TREE_EACH_MEMBER (branch, child, set) {
        const json_t *counterpart = json_object_get(other, branch);
        json_auto_t *rest = field_set_difference(child, counterpart);
        if (!counterpart || json_object_size(rest) > 0)
            json_object_set(difference, branch, rest);
    }
    return difference;
}

static void append_step(struct buffer *path, const char *branch)
{
    json_auto_t *key = item_key(branch);
    if (!key) {
        buffer_format(path, branch[0] == 'v' ? "[=%s]" : ".%s", branch + PREFIX_LENGTH);
        return;
    }
    const char *separator = "[";
    TREE_EACH_MEMBER (name, value, key) {
        buffer_format(path, "%s%s=", separator, name);
        tree_append(path, value);
        separator = ",";
    }
    buffer_append_text(path, "]");
}

static void remove_changed(json_t *set, const json_t *before, const json_t *after,
                           struct buffer *path, json_t *lost)
{
    json_auto_t *branches = json_copy(set);
    size_t length = path->length;
    TREE_EACH_MEMBER (branch, inside, branches) {
        const json_t *earlier = json_object_get(before, branch);
        const json_t *later = json_object_get(after, branch);
        bool keep = text_equal(branch, ITSELF);
        if (earlier && lost)
            append_step(path, branch);
        if (json_is_object(earlier) && json_is_object(later)) {
            keep = json_object_size(inside) == 0;
            remove_changed(inside, earlier, later, path, lost);
            keep = keep || json_object_size(inside) > 0;
        } else if (earlier && tree_equal(earlier, later)) {
            keep = true;
        } else if (earlier && lost) {
            char cut[LONGEST_PATH];
            text_store(cut, sizeof cut, buffer_text(path));
            json_array_append_new(lost, tree_new_string(cut));
        }
        if (!keep)
            json_object_del(set, branch);
        buffer_truncate(path, length);
    }
}

void field_set_remove_changed(json_t *set, const json_t *before, const json_t *after, json_t *lost)
{
    SCOPED(buffer_release) struct buffer path = {0};
    remove_changed(set, before, after, &path, lost);
}
