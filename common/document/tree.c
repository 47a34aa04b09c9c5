#include "common/document/tree.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

static void *allocate(size_t size)
{
    return memory_require(malloc(size));
}

/* Here, because every program that uses trees links this file. */
__attribute__((constructor)) static void install_allocator(void)
{
    json_set_alloc_funcs(allocate, free);
}

json_t *tree_get_path(const json_t *root, const char *const *path)
{
    json_t *value = (json_t *)root;
    for (; value && *path; path++)
        value = json_object_get(value, *path);
    return value;
}

static json_t *ensure_member(json_t *parent, const char *key)
{
    json_t *child = json_object_get(parent, key);
    if (json_is_object(child))
        return child;
    child = json_object();
    return json_object_set_new(parent, key, child) == 0 ? child : NULL;
}

json_t *tree_ensure_path(json_t *root, const char *const *path)
{
    for (; *path; path++)
        root = ensure_member(root, *path);
    return root;
}

void tree_set_path(json_t *root, json_t *value, const char *const *path)
{
    for (; path[1]; path++)
        root = value ? ensure_member(root, *path) : json_object_get(root, *path);
    if (value)
        json_object_set_new(root, *path, value);
    else
        json_object_del(root, *path);
}

const char *tree_as_string(const json_t *value)
{
    const char *text = json_string_value(value);
    return text ? text : "";
}

int64_t tree_as_integer(const json_t *value, int64_t fallback)
{
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool tree_as_boolean(const json_t *value)
{
    return json_is_true(value);
}

const char *tree_first_key(const json_t *object)
{
    return json_object_iter_key(json_object_iter((json_t *)object));
}

const char *tree_next_key(const json_t *object, const char *key)
{
    void *position = json_object_key_to_iter(key);
    return json_object_iter_key(json_object_iter_next((json_t *)object, position));
}

json_t *tree_value_of_key(const char *key)
{
    return json_object_iter_value(json_object_key_to_iter(key));
}

json_t *tree_new_string(const char *text)
{
    json_t *value = json_string(text);
    if (value || !text)
        return value;
    SCOPED_FREE char *plain = text_copy_ascii(text);
    return json_string(plain);
}

bool tree_equal(const json_t *left, const json_t *right)
{
    return left == right || json_equal(left, right);
}

int tree_depth(const json_t *value)
{
    int deepest = 0;
    TREE_EACH_ITEM (item, value) {
        int depth = tree_depth(item);
        deepest = depth > deepest ? depth : deepest;
    }
    TREE_EACH_MEMBER (key, member, value) {
        int depth = tree_depth(member);
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + (json_is_object(value) || json_is_array(value));
}

json_t *tree_find(const json_t *array, const char *key, const char *value)
{
    TREE_EACH_ITEM (item, array)
        if (text_equal(json_string_value(json_object_get(item, key)), value))
            return item;
    return NULL;
}

bool tree_contains_string(const json_t *array, const char *text)
{
    TREE_EACH_ITEM (item, array)
        if (text_equal(json_string_value(item), text))
            return true;
    return false;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char **tree_sorted_keys(const json_t *object)
{
    const char **keys = memory_allocate_array(json_object_size(object) + 1, sizeof *keys);
    size_t count = 0;
    TREE_EACH_MEMBER (key, member, object)
        keys[count++] = key;
    qsort(keys, count, sizeof *keys, compare_keys);
    return keys;
}
