/* Reads JSON. Nearly all of it is ASCII strings, small integers and punctuation, which a direct
 * descent reads several times faster than jansson's lexer. Every other string or number is left to
 * jansson, and so is the whole text if anything is wrong with it, so jansson words the errors. */
#include <string.h>

#include "common/document/tree.h"
#include "common/document/tree_text.h"

enum {
    MOST_PLAIN_DIGITS = 18,
    LONGEST_PLAIN_KEY = 255
};

struct reader {
    const char *next;
    const char *end;
    bool foreign; /* see tree_parse_foreign() */
    bool lean;    /* see tree_parse_lean() */
};

/* The next character that is not space, or NUL at the end. */
static char peek(struct reader *reader)
{
    for (; reader->next < reader->end; reader->next++)
        if (*reader->next != ' ' && *reader->next != '\n' && *reader->next != '\t' &&
            *reader->next != '\r')
            return *reader->next;
    return '\0';
}

static bool take(struct reader *reader, char wanted)
{
    bool found = peek(reader) == wanted;
    reader->next += found;
    return found;
}

/* Passes over a string, with its quotes. True if it is closed, and is ASCII with no escapes. */
static bool skip_string(struct reader *reader)
{
    reader->next++;
    for (bool plain = true;; plain = false) {
        reader->next += tree_text_plain_length(reader->next, reader->end);
        if (reader->next == reader->end)
            return false;
        char byte = *reader->next++;
        if (byte == '"')
            return plain;
        reader->next += byte == '\\' && reader->next < reader->end;
    }
}

static json_t *leave_to_jansson(const char *start, const struct reader *reader)
{
    json_error_t fault;
    json_t *value = json_loadb(start, (size_t)(reader->next - start), JSON_DECODE_ANY, &fault);
    return value || !reader->foreign ? value : tree_text_mend(start, reader->next, &fault);
}

static json_t *read_string(struct reader *reader)
{
    const char *start = reader->next;
    if (skip_string(reader))
        return json_stringn_nocheck(start + 1, (size_t)(reader->next - start - 2));
    return leave_to_jansson(start, reader);
}

/* A number, true, false or null. */
static json_t *read_word(struct reader *reader)
{
    const char *start = reader->next;
    size_t digits = 0;
    for (; reader->next < reader->end && !strchr(",]} \n\t\r", *reader->next); reader->next++)
        digits += *reader->next >= '0' && *reader->next <= '9';
    size_t length = (size_t)(reader->next - start);
    if (length == 4 && memcmp(start, "true", 4) == 0)
        return json_true();
    if (length == 5 && memcmp(start, "false", 5) == 0)
        return json_false();
    if (digits != length || length == 0 || length > MOST_PLAIN_DIGITS ||
        (*start == '0' && length > 1))
        return leave_to_jansson(start, reader);
    json_int_t value = 0;
    for (; start < reader->next; start++)
        value = value * 10 + (*start - '0');
    return json_integer(value);
}

/* Passes over the object or array that is next, however deep it is. False if it is not closed. */
static bool skip_container(struct reader *reader)
{
    size_t depth = 0;
    do {
        if (reader->next == reader->end)
            return false;
        char byte = *reader->next;
        depth = depth + (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
        if (byte == '"')
            skip_string(reader);
        else
            reader->next++;
    } while (depth > 0);
    return true;
}

/* Passes over a member "managedFields" that holds a list, if one is next and is closed. */
static bool skip_managed_fields(struct reader *reader)
{
    static const char opening[] = "\"managedFields\":[";
    const size_t length = sizeof opening - 1;
    if ((size_t)(reader->end - reader->next) < length || memcmp(reader->next, opening, length) != 0)
        return false;
    struct reader ahead = {.next = reader->next + length - 1, .end = reader->end};
    if (!skip_container(&ahead))
        return false;
    reader->next = ahead.next;
    return true;
}

static json_t *read_value(struct reader *reader, int levels, bool is_metadata);

static bool read_member(struct reader *reader, json_t *object, int levels, bool in_metadata)
{
    if (peek(reader) != '"')
        return false;
    if (in_metadata && skip_managed_fields(reader))
        return true;
    const char *start = reader->next;
    bool plain = skip_string(reader) && reader->next - start - 2 <= LONGEST_PLAIN_KEY;
    char copy[LONGEST_PLAIN_KEY + 1];
    json_auto_t *decoded = plain ? NULL : leave_to_jansson(start, reader);
    if (plain)
        *(char *)mempcpy(copy, start + 1, (size_t)(reader->next - start - 2)) = '\0';
    size_t size = json_object_size(object);
    bool is_metadata = reader->lean && plain && strcmp(copy, "metadata") == 0;
    return (plain || decoded) && take(reader, ':') &&
           json_object_set_new_nocheck(object, plain ? copy : json_string_value(decoded),
                                       read_value(reader, levels, is_metadata)) == 0 &&
           (json_object_size(object) > size || reader->foreign);
}

static json_t *read_value(struct reader *reader, int levels, bool is_metadata)
{
    char first = peek(reader);
    if (first != '{' && first != '[')
        return first == '"' ? read_string(reader) : read_word(reader);
    if (levels == 0)
        return reader->foreign && skip_container(reader) ? json_null() : NULL;
    reader->next++;
    char last = first == '{' ? '}' : ']';
    json_auto_t *container = first == '{' ? json_object() : json_array();
    if (take(reader, last))
        return TAKE(container);
    do {
        if (first == '{'
                ? !read_member(reader, container, levels - 1, is_metadata)
                : json_array_append_new(container, read_value(reader, levels - 1, false)) < 0)
            return NULL;
    } while (take(reader, ','));
    return take(reader, last) ? TAKE(container) : NULL;
}

static json_t *read_whole(struct reader reader, int levels)
{
    json_auto_t *value = read_value(&reader, levels, false);
    return peek(&reader) == '\0' && reader.next == reader.end ? TAKE(value) : NULL;
}

json_t *tree_parse_stored(const char *bytes, size_t length)
{
    /* Ferry wraps and patches what it was given, so its own trees may be somewhat deeper. */
    return read_whole((struct reader){.next = bytes, .end = bytes + length}, 4 * TREE_DEPTH_LIMIT);
}

json_t *tree_parse_stored_text(const char *text)
{
    return text ? tree_parse_stored(text, strlen(text)) : NULL;
}

static json_t *parse(const char *bytes, size_t length, struct reader manner, struct error *error)
{
    manner.next = bytes = bytes ? bytes : "";
    manner.end = bytes + length;
    json_t *value = read_whole(manner, manner.foreign ? 2 * TREE_DEPTH_LIMIT : TREE_DEPTH_LIMIT);
    if (value)
        return value;
    json_error_t fault;
    json_auto_t *readable =
        json_loadb(bytes, length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &fault);
    if (!readable)
        error_set(error, ERROR_BAD_REQUEST, "line %d: invalid JSON: %s", fault.line, fault.text);
    else if (memchr(bytes, '\0', length))
        error_set(error, ERROR_BAD_REQUEST, "invalid JSON: it holds a NUL byte");
    else
        error_set(error, ERROR_BAD_REQUEST, "nested deeper than %d levels", TREE_DEPTH_LIMIT);
    return NULL;
}

json_t *tree_parse(const char *bytes, size_t length, struct error *error)
{
    return parse(bytes, length, (struct reader){0}, error);
}

json_t *tree_parse_foreign(const char *bytes, size_t length, struct error *error)
{
    return parse(bytes, length, (struct reader){.foreign = true}, error);
}

json_t *tree_parse_lean(const char *bytes, size_t length, struct error *error)
{
    return parse(bytes, length, (struct reader){.foreign = true, .lean = true}, error);
}
