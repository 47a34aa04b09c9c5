/* Reading and editing JSON trees by path, on top of jansson.
 *
 * A path is a list of keys: tree_string(job, "metadata", "name"). Readers accept a NULL root and
 * treat a value of the wrong type as missing. Results are borrowed from the tree unless the comment
 * says "new reference". Hold a reference in a `json_auto_t *` to drop it at the end of the scope.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

enum {
    TREE_DEPTH_LIMIT = 100
};

/* U+FFFD and U+2400: a pair that nobody writes, so that it tells where a NUL was. */
#define TREE_NUL_MARK "\xEF\xBF\xBD\xE2\x90\x80"

#define TREE_PATH(...) ((const char *const[]){__VA_ARGS__, NULL})

/* NULL when missing. */
#define tree_get(root, ...) tree_get_path(root, TREE_PATH(__VA_ARGS__))
/* "" when missing. */
#define tree_string(root, ...) tree_as_string(tree_get(root, __VA_ARGS__))
#define tree_integer(root, fallback, ...) tree_as_integer(tree_get(root, __VA_ARGS__), fallback)
#define tree_is_true(root, ...) tree_as_boolean(tree_get(root, __VA_ARGS__))

/* The object at the path, made along with its parents if it is missing. */
#define tree_ensure(root, ...) tree_ensure_path(root, TREE_PATH(__VA_ARGS__))
/* Takes over the reference to `value`, and makes missing parents. NULL removes the member. */
#define tree_set(root, value, ...) tree_set_path(root, value, TREE_PATH(__VA_ARGS__))
#define tree_set_string(root, text, ...) tree_set(root, tree_new_string(text), __VA_ARGS__)
#define tree_remove(root, ...) tree_set(root, NULL, __VA_ARGS__)

/* Loops that declare their own variables. The container may be NULL, and is evaluated each turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators */
#define TREE_EACH_ITEM(item, array)                                                                \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                   \
        for (json_t * item; (item = json_array_get(array, item##_index)); item##_index++)
#define TREE_EACH_MEMBER(key, value, object)                                                       \
    for (const char *key = tree_first_key(object), *key##_once = ""; key##_once;                   \
         key##_once = NULL)                                                                        \
        for (json_t * value; (value = tree_value_of_key(key)); key = tree_next_key(object, key))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Parses any JSON value, refusing repeated keys and nesting past TREE_DEPTH_LIMIT. The error is
 * ERROR_BAD_REQUEST and gives the line. New reference. */
json_t *tree_parse(const char *bytes, size_t length, struct error *error);
/* For what a server or an agent sent, which holds what anyone wrote. It fails only on text that is
 * not JSON, so that one odd object cannot hide the others. A NUL becomes TREE_NUL_MARK, and what is
 * not Unicode U+FFFD. A number out of range becomes the nearest real, the last of repeated keys
 * counts, and what lies more than twice TREE_DEPTH_LIMIT deep becomes null. */
json_t *tree_parse_foreign(const char *bytes, size_t length, struct error *error);
/* The same, but each metadata.managedFields is passed over unread. That is about half of an object.
 */
json_t *tree_parse_lean(const char *bytes, size_t length, struct error *error);
/* As tree_parse(), for text that Ferry wrote. NULL if it has been damaged. */
json_t *tree_parse_stored(const char *bytes, size_t length);
/* The same for a string, which may be NULL. */
json_t *tree_parse_stored_text(const char *text);

/* Compact JSON, appended or for the caller to free(). The canonical form has sorted keys. */
void tree_append(struct buffer *buffer, const json_t *value);
char *tree_dump(const json_t *value);
char *tree_dump_canonical(const json_t *value);

/* If `text` is not UTF-8, all but its ASCII becomes '?'. NULL gives NULL. New reference. */
json_t *tree_new_string(const char *text);

/* As json_equal(), but two missing values are equal. */
bool tree_equal(const json_t *left, const json_t *right);

/* How many objects and arrays lie one inside another. 0 for any other value, and for NULL. */
int tree_depth(const json_t *value);

/* The first object in `array` whose member `key` is the string `value`, or NULL. */
json_t *tree_find(const json_t *array, const char *key, const char *value);
bool tree_contains_string(const json_t *array, const char *text);

/* An object's keys in byte order, and then NULL. The caller frees the array, but not the keys. */
const char **tree_sorted_keys(const json_t *object);

json_t *tree_get_path(const json_t *root, const char *const *path);
json_t *tree_ensure_path(json_t *root, const char *const *path);
void tree_set_path(json_t *root, json_t *value, const char *const *path);
const char *tree_as_string(const json_t *value) __attribute__((returns_nonnull));
int64_t tree_as_integer(const json_t *value, int64_t fallback);
bool tree_as_boolean(const json_t *value);
const char *tree_first_key(const json_t *object);
const char *tree_next_key(const json_t *object, const char *key);
json_t *tree_value_of_key(const char *key);
