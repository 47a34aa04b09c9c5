#include "common/document/overlay.h"

#include <string.h>

#include "common/document/tree_text.h"

struct span {
    const char *start;
    const char *end;
};

struct member {
    struct span key; /* with its quotes */
    struct span value;
};

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool is_object(struct span value)
{
    return length_of(value) >= 2 && *value.start == '{' && value.end[-1] == '}';
}

/* Where the key or value at `next` ends, or NULL if it is cut off. */
static const char *pass_over(const char *next, const char *end)
{
    for (size_t depth = 0; next < end;) {
        char byte = *next;
        if (depth == 0 && (byte == ',' || byte == ':' || byte == '}'))
            return next;
        depth = depth + (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        for (next++; byte == '"' && next < end;) {
            next += tree_text_plain_length(next, end);
            if (next == end || *next++ == '"')
                break;
            next += next[-1] == '\\' && next < end;
        }
    }
    return NULL;
}

/* Takes a member off the front of what is left of an object, which starts at its brace or at a
 * comma. False at the end, where only the closing brace is left unless the text is damaged. */
static bool take_member(struct span *rest, struct member *member)
{
    if (length_of(*rest) == 2)
        rest->start++;
    const char *colon = length_of(*rest) > 2 ? pass_over(rest->start + 1, rest->end) : NULL;
    const char *stop = colon && *colon == ':' ? pass_over(colon + 1, rest->end) : NULL;
    if (!stop)
        return false;
    *member = (struct member){{rest->start + 1, colon}, {colon + 1, stop}};
    rest->start = stop;
    return true;
}

static bool spans_equal(struct span left, struct span right)
{
    return length_of(left) == length_of(right) &&
           memcmp(left.start, right.start, length_of(left)) == 0;
}

static struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

static bool has_name(const struct member *member, const char *name)
{
    return spans_equal((struct span){member->key.start + 1, member->key.end - 1}, span_of(name));
}

static void append_span(struct buffer *result, struct span span)
{
    buffer_append(result, span.start, length_of(span));
}

static void begin_member(struct buffer *result, struct span key)
{
    if (result->bytes[result->length - 1] != '{')
        buffer_append(result, ",", 1);
    append_span(result, (struct span){key.start, key.end + 1});
}

static bool merge(struct span base, struct span overlay, const char *whole, struct buffer *result);

static bool merge_member(struct span old, const struct member *change, const char *whole,
                         struct buffer *result)
{
    if (spans_equal(change->value, span_of("null")))
        return true;
    begin_member(result, change->key);
    if (is_object(change->value) && !(whole && has_name(change, whole)))
        return merge(is_object(old) ? old : span_of("{}"), change->value, NULL, result);
    append_span(result, change->value);
    return true;
}

static bool merge(struct span base, struct span overlay, const char *whole, struct buffer *result)
{
    enum {
        MOST_CHANGES = 16 /* in one object */
    };
    struct member changes[MOST_CHANGES];
    bool is_applied[MOST_CHANGES] = {0};
    size_t count = 0;
    while (count < MOST_CHANGES && take_member(&overlay, &changes[count]))
        count++;
    buffer_append(result, "{", 1);
    for (struct member member; take_member(&base, &member);) {
        size_t index = 0;
        while (index < count && !spans_equal(changes[index].key, member.key))
            index++;
        if (index == count) {
            begin_member(result, member.key);
            append_span(result, member.value);
            continue;
        }
        is_applied[index] = true;
        if (!merge_member(member.value, &changes[index], whole, result))
            return false;
    }
    for (size_t index = 0; index < count; index++)
        if (!is_applied[index] && !merge_member(span_of(""), &changes[index], whole, result))
            return false;
    buffer_append(result, "}", 1);
    return length_of(base) == 1 && length_of(overlay) == 1;
}

bool overlay_apply(const char *base, size_t base_length, const char *overlay, const char *whole,
                   struct buffer *result)
{
    struct span base_span = {base, base + base_length};
    return is_object(base_span) && is_object(span_of(overlay)) &&
           merge(base_span, span_of(overlay), whole, result);
}

const char *overlay_find_member(const char *text, size_t length, const char *key,
                                size_t *value_length)
{
    struct span rest = {text, text + length};
    for (struct member member; take_member(&rest, &member);)
        if (has_name(&member, key)) {
            *value_length = length_of(member.value);
            return member.value.start;
        }
    return NULL;
}
