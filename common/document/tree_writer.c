/* Writes compact JSON. jansson's own writer guards against cycles by formatting and hashing the
 * address of every container, which costs more than the writing. The output is the same. */
#include <stdlib.h>
#include <string.h>

#include "common/document/tree.h"
#include "common/document/tree_text.h"

enum {
    LONGEST_INTEGER = 20,
    LARGEST_SCRATCH = 64 * 1024
};

static inline void put(struct buffer *buffer, const char *bytes, size_t length)
{
    if (buffer->length + length >= buffer->capacity) {
        buffer_append(buffer, bytes, length);
        return;
    }
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
}

static void write_special(struct buffer *buffer, unsigned char byte)
{
    static const char escaped[] = "\"\\\b\f\n\r\t";
    const char *known = byte ? strchr(escaped, byte) : NULL;
    if (known)
        put(buffer, (char[]){'\\', "\"\\bfnrt"[known - escaped]}, 2);
    else if (byte < ' ')
        buffer_format(buffer, "\\u%04X", byte);
    else
        put(buffer, (char[]){(char)byte}, 1);
}

static void write_string(struct buffer *buffer, const char *text, size_t length)
{
    put(buffer, "\"", 1);
    for (const char *end = text + length; text < end;) {
        size_t plain = tree_text_plain_length(text, end);
        put(buffer, text, plain);
        text += plain;
        if (text < end)
            write_special(buffer, (unsigned char)*text++);
    }
    put(buffer, "\"", 1);
}

static void write_integer(struct buffer *buffer, int64_t value)
{
    char digits[LONGEST_INTEGER];
    size_t start = sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        digits[--start] = (char)('0' + rest % 10);
    } while (rest /= 10);
    if (value < 0)
        digits[--start] = '-';
    put(buffer, digits + start, sizeof digits - start);
}

static void write_value(struct buffer *buffer, const json_t *value, bool sorted);

static void write_member(struct buffer *buffer, void *member, bool first, bool sorted)
{
    const char *key = json_object_iter_key(member);
    if (!first)
        put(buffer, ",", 1);
    write_string(buffer, key, strlen(key));
    put(buffer, ":", 1);
    write_value(buffer, json_object_iter_value(member), sorted);
}

static int compare_members(const void *left, const void *right)
{
    return strcmp(json_object_iter_key(*(void *const *)left),
                  json_object_iter_key(*(void *const *)right));
}

static void write_members(struct buffer *buffer, json_t *object, bool sorted)
{
    SCOPED_FREE void **members =
        sorted ? memory_allocate_array(json_object_size(object), sizeof *members) : NULL;
    size_t count = 0;
    for (void *member = json_object_iter(object); member;
         member = json_object_iter_next(object, member), count++)
        if (sorted)
            members[count] = member;
        else
            write_member(buffer, member, count == 0, false);
    if (!sorted)
        return;
    qsort(members, count, sizeof *members, compare_members);
    for (size_t index = 0; index < count; index++)
        write_member(buffer, members[index], index == 0, true);
}

static void write_value(struct buffer *buffer, const json_t *value, bool sorted)
{
    if (json_is_object(value)) {
        put(buffer, "{", 1);
        write_members(buffer, (json_t *)value, sorted);
        put(buffer, "}", 1);
    } else if (json_is_array(value)) {
        put(buffer, "[", 1);
        TREE_EACH_ITEM (item, value) {
            if (item_index > 0)
                put(buffer, ",", 1);
            write_value(buffer, item, sorted);
        }
        put(buffer, "]", 1);
    } else if (json_is_string(value)) {
        write_string(buffer, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        write_integer(buffer, json_integer_value(value));
    } else if (json_is_real(value)) {
        SCOPED_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
        put(buffer, text, strlen(text));
    } else if (value) {
        const char *word = json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false";
        put(buffer, word, strlen(word));
    }
}

static void write_whole(struct buffer *buffer, const json_t *value, bool sorted)
{
    write_value(buffer, value, sorted);
    buffer_append(buffer, "", 0); /* put() leaves the NUL to this */
}

void tree_append(struct buffer *buffer, const json_t *value)
{
    write_whole(buffer, value, false);
}

/* One buffer serves for all, so that a dump is one allocation of the right size. */
static char *dump(const json_t *value, bool sorted)
{
    static _Thread_local struct buffer scratch;
    write_whole(&scratch, value, sorted);
    if (scratch.capacity > LARGEST_SCRATCH)
        return buffer_take(&scratch);
    char *text =
        memcpy(memory_resize(NULL, scratch.length + 1, 1), scratch.bytes, scratch.length + 1);
    buffer_truncate(&scratch, 0);
    return text;
}

char *tree_dump(const json_t *value)
{
    return dump(value, false);
}

char *tree_dump_canonical(const json_t *value)
{
    return dump(value, true);
}
