/* Strategic merge patch: a merge patch in which some lists merge by key, steered by directives. */
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/document/patch.h"
#include "common/document/patch_lists.h"

#define DIRECTIVE "$patch"
#define RETAIN_KEYS "$retainKeys"
#define SET_ORDER "$setElementOrder/"
#define DELETE_VALUES "$deleteFromPrimitiveList/"

/* Each mention of an item walks the lists inside it again. */
enum {
    REPEAT_LIMIT = 8
};

static int merge_object(json_t *target, const json_t *patch, const char *name, struct error *error);

static bool is_directive(const char *key)
{
    return text_equal(key, DIRECTIVE) || text_equal(key, RETAIN_KEYS) ||
           text_starts_with(key, SET_ORDER) || text_starts_with(key, DELETE_VALUES);
}

/* Part of a patch that has nothing to merge with, less its nulls and directives. NULL if all that
 * it holds is an order about what is not there. */
static json_t *plain_copy(const json_t *value)
{
    if (!json_is_object(value) && !json_is_array(value))
        return json_deep_copy(value);
    const char *directive = tree_string(value, DIRECTIVE);
    if (text_equal(directive, "delete") || (*directive && json_object_size(value) == 1))
        return NULL;
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    TREE_EACH_ITEM (item, value)
        json_array_append_new(copy, plain_copy(item));
    TREE_EACH_MEMBER (key, member, value)
        if (!json_is_null(member) && !is_directive(key))
            tree_set(copy, plain_copy(member), key);
    return copy;
}

/* The text by which an item is matched. */
static char *identify(const json_t *item, const char *key)
{
    return tree_dump(key ? json_object_get(item, key) : item);
}

/* Maps identities to their first position among the first `count` items. */
static json_t *index_items(const json_t *items, size_t count, const char *key)
{
    json_t *positions = json_object();
    for (size_t i = 0; i < count && i < json_array_size(items); i++) {
        SCOPED_FREE char *identity = identify(json_array_get(items, i), key);
        if (!json_object_get(positions, identity))
            json_object_set_new(positions, identity, json_integer((json_int_t)i));
    }
    return positions;
}

static int64_t position_of(const json_t *positions, const json_t *item, const char *key)
{
    SCOPED_FREE char *identity = identify(item, key);
    return tree_integer(positions, -1, identity);
}

static void remove_items(json_t *items, const json_t *unwanted, const char *key)
{
    json_auto_t *positions = index_items(unwanted, SIZE_MAX, key);
    json_auto_t *all = json_copy(items);
    json_array_clear(items);
    TREE_EACH_ITEM (item, all)
        if (position_of(positions, item, key) < 0)
            json_array_append(items, item);
}

struct ranked_item {
    int64_t wanted;   /* its position in the patch's order, or -1 */
    int64_t existing; /* its position before the patch, or -1 */
    size_t index;
};

static int compare_ranks(const void *left_item, const void *right_item)
{
    const struct ranked_item *left = left_item;
    const struct ranked_item *right = right_item;
    if (left->wanted != right->wanted)
        return left->wanted < right->wanted ? -1 : 1;
    if (left->existing != right->existing)
        return left->existing < right->existing ? -1 : 1;
    return left->index < right->index ? -1 : 1;
}

/* Kubernetes' order: items named in `order` follow it, and each of the others goes in ahead of a
 * named one only if it was ahead of it among the first `existing_count` items. */
static void arrange(json_t *items, size_t existing_count, const json_t *order, const char *key)
{
    json_auto_t *wanted = index_items(order, SIZE_MAX, key);
    json_auto_t *existing = index_items(items, existing_count, key);
    json_auto_t *all = json_copy(items);
    size_t count = json_array_size(all);
    SCOPED_FREE struct ranked_item *ranks = memory_allocate_array(count + 1, sizeof *ranks);
    size_t unnamed_count = 0;
    TREE_EACH_ITEM (item, all) {
        ranks[item_index] = (struct ranked_item){position_of(wanted, item, key),
                                                 position_of(existing, item, key), item_index};
        unnamed_count += ranks[item_index].wanted < 0;
    }
    qsort(ranks, count, sizeof *ranks, compare_ranks);

    json_array_clear(items);
    for (size_t unnamed = 0, named = unnamed_count; unnamed < unnamed_count || named < count;) {
        bool unnamed_first = unnamed < unnamed_count &&
                             (named == count || ranks[unnamed].existing < ranks[named].existing);
        size_t next = unnamed_first ? unnamed++ : named++;
        json_array_append(items, json_array_get(all, ranks[next].index));
    }
}

static int64_t count_repeat(json_t *repeats, const json_t *item, const char *key)
{
    SCOPED_FREE char *identity = identify(item, key);
    int64_t count = tree_integer(repeats, 0, identity) + 1;
    json_object_set_new(repeats, identity, json_integer(count));
    return count;
}

/* Carries out the directives among `changes`, and gives the other items in `ordinary`. */
static int run_list_directives(json_t *items, const json_t *changes, const struct patch_list *list,
                               json_t *ordinary, struct error *error)
{
    json_auto_t *deleted = json_array();
    json_auto_t *repeats = json_object();
    TREE_EACH_ITEM (change, changes) {
        const char *directive = tree_string(change, DIRECTIVE);
        if (text_equal(directive, "replace"))
            json_array_clear(items);
        else if (list->key && !json_object_get(change, list->key))
            return error_set(error, ERROR_BAD_REQUEST, "%s[%zu] lacks its merge key \"%s\"",
                             list->field, change_index, list->key);
        else if (text_equal(directive, "delete"))
            json_array_append(deleted, change);
        else if (json_object_get(change, DIRECTIVE))
            return error_set(error, ERROR_BAD_REQUEST, "%s[%zu]: %s must be replace or delete",
                             list->field, change_index, DIRECTIVE);
        else if (count_repeat(repeats, change, list->key) > REPEAT_LIMIT)
            return error_set(error, ERROR_TOO_LARGE, "%s names one item more than %d times",
                             list->field, REPEAT_LIMIT);
        else
            json_array_append(ordinary, change);
    }
    remove_items(items, deleted, list->key);
    return 0;
}

static int merge_list(json_t *items, const json_t *changes, const json_t *order,
                      const struct patch_list *list, struct error *error)
{
    size_t original_count = json_array_size(items);
    json_auto_t *ordinary = json_array();
    if (run_list_directives(items, changes, list, ordinary, error) < 0)
        return -1;
    size_t kept_count = json_array_size(items);
    json_auto_t *positions = index_items(items, SIZE_MAX, list->key);
    TREE_EACH_ITEM (change, ordinary) {
        SCOPED_FREE char *identity = identify(change, list->key);
        json_t *item = json_array_get(items, (size_t)tree_integer(positions, -1, identity));
        if (!item) {
            tree_set(positions, json_integer((json_int_t)json_array_size(items)), identity);
            json_array_append_new(items, plain_copy(change));
        } else if (list->key && merge_object(item, change, list->field, error) < 0) {
            return -1;
        }
    }
    /* Under an explicit order, Kubernetes counts as existing the new items that took the places of
     * deleted ones. */
    if (order)
        arrange(items, original_count, order, list->key);
    else
        arrange(items, kept_count, ordinary, list->key);
    return 0;
}

static int merge_member(json_t *target, const json_t *patch, const char *name, const char *key,
                        struct error *error)
{
    json_t *present = json_object_get(target, key);
    const json_t *change = json_object_get(patch, key);
    if (json_is_object(present) && json_is_object(change))
        return merge_object(present, change, key, error);
    const struct patch_list *list = json_is_array(present) ? patch_list_find(name, key) : NULL;
    if (list && (!change || json_is_array(change))) {
        SCOPED_FREE char *order_key = text_format(SET_ORDER "%s", key);
        return merge_list(present, change, json_object_get(patch, order_key), list, error);
    }
    if (change)
        tree_set(target, json_is_null(change) ? NULL : plain_copy(change), key);
    return 0;
}

static void retain_keys(json_t *target, const json_t *keys)
{
    json_auto_t *all = json_copy(target);
    json_object_clear(target);
    TREE_EACH_ITEM (key, keys)
        tree_set(target, json_incref(tree_get(all, tree_as_string(key))), tree_as_string(key));
}

static int merge_object(json_t *target, const json_t *patch, const char *name, struct error *error)
{
    const char *directive = tree_string(patch, DIRECTIVE);
    if (text_equal(directive, "delete") || text_equal(directive, "replace"))
        json_object_clear(target);
    else if (json_object_get(patch, DIRECTIVE))
        return error_set(error, ERROR_BAD_REQUEST, "%s must be replace or delete", DIRECTIVE);
    if (text_equal(directive, "delete"))
        return 0;

    TREE_EACH_MEMBER (key, value, patch) {
        const char *field = key;
        if (is_directive(key) && !text_equal(key, DIRECTIVE) && !json_is_array(value))
            return error_set(error, ERROR_BAD_REQUEST, "%s must be a list", key);
        if (text_starts_with(key, SET_ORDER) && !json_object_get(patch, key + strlen(SET_ORDER)))
            field = key + strlen(SET_ORDER);
        if (!is_directive(field) && merge_member(target, patch, name, field, error) < 0)
            return -1;
    }
    TREE_EACH_MEMBER (key, value, patch) {
        if (text_equal(key, RETAIN_KEYS))
            retain_keys(target, value);
        else if (text_starts_with(key, DELETE_VALUES))
            remove_items(json_object_get(target, key + strlen(DELETE_VALUES)), value, NULL);
    }
    return 0;
}

json_t *patch_strategic(const json_t *object, const json_t *patch, struct error *error)
{
    if (!json_is_object(patch)) {
        error_set(error, ERROR_BAD_REQUEST, "a strategic merge patch must be an object");
        return NULL;
    }
    json_auto_t *result = json_is_object(object) ? json_deep_copy(object) : json_object();
    if (merge_object(result, patch, "", error) < 0) {
        error_wrap(error, "strategic merge patch");
        return NULL;
    }
    return json_incref(result);
}
