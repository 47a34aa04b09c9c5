/* JSON patch, RFC 6902. */
#include <string.h>

#include "common/base/text.h"
#include "common/document/patch.h"

/* What a value costs beyond its text, so that copies of many tiny values count too. */
enum {
    VALUE_OVERHEAD = 16
};

struct document {
    json_t *holder; /* an array of just the document, so that the root has a parent too */
    size_t copied;
};

/* Where a JSON pointer leads. Nothing need be there yet. */
struct location {
    const char *pointer;
    json_t *parent;
    struct buffer token;
    int depth;
};

static void location_release(struct location *location)
{
    buffer_release(&location->token);
}

static bool parse_index(const char *token, size_t *index)
{
    int64_t value = 0;
    bool plain = token[0] >= '0' && token[0] <= '9' && (token[0] != '0' || !token[1]);
    if (!plain || !text_to_integer(token, &value))
        return false;
    *index = (size_t)value;
    return true;
}

static json_t *value_at(const struct location *location)
{
    const char *token = buffer_text(&location->token);
    size_t index = 0;
    if (json_is_array(location->parent))
        return parse_index(token, &index) ? json_array_get(location->parent, index) : NULL;
    return json_object_get(location->parent, token);
}

/* Returns the rest of the pointer, or NULL at a bad escape. */
static const char *read_token(const char *cursor, struct buffer *token)
{
    buffer_truncate(token, 0);
    for (; *cursor && *cursor != '/'; cursor++) {
        if (*cursor != '~')
            buffer_append(token, cursor, 1);
        else if (cursor[1] == '0' || cursor[1] == '1')
            buffer_append_text(token, *++cursor == '0' ? "~" : "/");
        else
            return NULL;
    }
    return cursor;
}

static int locate(const struct document *document, const json_t *operation, const char *member,
                  struct location *location, struct error *error)
{
    const char *cursor = json_string_value(json_object_get(operation, member));
    if (!cursor || (*cursor && *cursor != '/'))
        return error_set(error, ERROR_BAD_REQUEST, "\"%s\" must be a pointer such as /spec/name",
                         member);
    location->pointer = cursor;
    location->parent = document->holder;
    buffer_append_text(&location->token, "0");
    while (*cursor) {
        location->parent = value_at(location);
        location->depth++;
        if (!json_is_object(location->parent) && !json_is_array(location->parent))
            return error_set(error, ERROR_INVALID, "the parent of %s does not exist",
                             location->pointer);
        cursor = read_token(cursor + 1, &location->token);
        if (!cursor)
            return error_set(error, ERROR_BAD_REQUEST, "%s: ~ must be followed by 0 or 1",
                             location->pointer);
    }
    return 0;
}

static json_t *require_value(const struct location *location, struct error *error)
{
    json_t *value = value_at(location);
    if (!value)
        error_set(error, ERROR_INVALID, "%s does not exist", location->pointer);
    return value;
}

/* Adds the value's rough size to `size`, and returns how many levels it nests. */
static int measure(const json_t *value, size_t *size)
{
    int deepest = 0;
    *size += VALUE_OVERHEAD + json_string_length(value);
    TREE_EACH_ITEM (item, value) {
        int depth = measure(item, size);
        deepest = depth > deepest ? depth : deepest;
    }
    TREE_EACH_MEMBER (key, member, value) {
        *size += strlen(key);
        int depth = measure(member, size);
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + (json_is_array(value) || json_is_object(value));
}

static void remove_at(const struct location *location)
{
    size_t index = 0;
    if (json_is_object(location->parent))
        json_object_del(location->parent, buffer_text(&location->token));
    else if (parse_index(buffer_text(&location->token), &index))
        json_array_remove(location->parent, index);
}

static int add_copy_at(const struct location *location, const json_t *value, struct error *error)
{
    size_t size = 0;
    if (location->depth + measure(value, &size) > TREE_DEPTH_LIMIT)
        return error_set(error, ERROR_TOO_LARGE, "the result would nest deeper than %d levels",
                         TREE_DEPTH_LIMIT);
    const char *token = buffer_text(&location->token);
    if (json_is_object(location->parent))
        return json_object_set_new(location->parent, token, json_deep_copy(value));
    if (location->depth == 0)
        json_array_clear(location->parent);
    size_t length = json_array_size(location->parent);
    size_t index = length;
    if (!text_equal(token, "-") && (!parse_index(token, &index) || index > length))
        return error_set(error, ERROR_INVALID, "%s is not a position in a list of %zu",
                         location->pointer, length);
    return json_array_insert_new(location->parent, index, json_deep_copy(value));
}

static int copy_or_move(struct document *document, const json_t *operation, bool move,
                        struct error *error)
{
    SCOPED(location_release) struct location from = {0};
    SCOPED(location_release) struct location to = {0};
    if (locate(document, operation, "from", &from, error) < 0)
        return -1;
    json_auto_t *value = json_incref(require_value(&from, error));
    if (!value)
        return -1;
    measure(value, &document->copied);
    if (document->copied > PATCH_COPY_LIMIT)
        return error_set(error, ERROR_TOO_LARGE, "the patch copies more than %d bytes",
                         PATCH_COPY_LIMIT);
    const char *path = tree_string(operation, "path");
    if (move && text_starts_with(path, from.pointer) && path[strlen(from.pointer)] == '/')
        return error_set(error, ERROR_INVALID, "%s cannot be moved into itself", from.pointer);
    if (move)
        remove_at(&from);
    if (locate(document, operation, "path", &to, error) < 0)
        return -1;
    return add_copy_at(&to, value, error);
}

static int test_equal(const struct location *location, const json_t *expected, struct error *error)
{
    const json_t *actual = value_at(location);
    bool mixed_numbers = json_is_number(actual) && json_is_number(expected) &&
                         json_is_real(actual) != json_is_real(expected);
    if (mixed_numbers ? json_number_value(actual) == json_number_value(expected)
                      : json_equal(actual ? actual : json_null(), expected))
        return 0;
    return error_set(error, ERROR_INVALID, "the test of %s failed", location->pointer);
}

static int run_operation(struct document *document, const json_t *operation, struct error *error)
{
    const char *verb = tree_string(operation, "op");
    if (text_equal(verb, "copy") || text_equal(verb, "move"))
        return copy_or_move(document, operation, text_equal(verb, "move"), error);
    bool removes = text_equal(verb, "remove") || text_equal(verb, "replace");
    if (!removes && !text_equal(verb, "add") && !text_equal(verb, "test"))
        return error_set(error, ERROR_BAD_REQUEST,
                         "\"op\" must be add, remove, replace, move, copy or test");
    const json_t *value = json_object_get(operation, "value");
    if (!value && !text_equal(verb, "remove"))
        return error_set(error, ERROR_BAD_REQUEST, "%s needs a \"value\"", verb);

    SCOPED(location_release) struct location location = {0};
    if (locate(document, operation, "path", &location, error) < 0)
        return -1;
    if (text_equal(verb, "test"))
        return test_equal(&location, value, error);
    if (removes && !require_value(&location, error))
        return -1;
    if (removes)
        remove_at(&location);
    if (!text_equal(verb, "remove"))
        return add_copy_at(&location, value, error);
    if (location.depth == 0)
        return error_set(error, ERROR_INVALID, "the whole object cannot be removed");
    return 0;
}

static int run_operations(struct document *document, const json_t *operations, struct error *error)
{
    if (!json_is_array(operations))
        return error_set(error, ERROR_BAD_REQUEST, "a JSON patch must be a list of operations");
    if (json_array_size(operations) > PATCH_OPERATION_LIMIT)
        return error_set(error, ERROR_TOO_LARGE, "a JSON patch may have at most %d operations",
                         PATCH_OPERATION_LIMIT);
    TREE_EACH_ITEM (operation, operations)
        if (run_operation(document, operation, error) < 0)
            return error_wrap(error, "JSON patch operation %zu", operation_index + 1);
    return 0;
}

json_t *patch_json(const json_t *object, const json_t *operations, struct error *error)
{
    json_auto_t *holder = json_pack("[o]", json_deep_copy(object));
    struct document document = {.holder = holder};
    if (run_operations(&document, operations, error) < 0)
        return NULL;
    return json_incref(json_array_get(holder, 0));
}
