/* Strings and numbers that Kubernetes may send, but that a tree cannot hold as they are. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/document/tree.h"
#include "common/document/tree_text.h"

#define REPLACEMENT "\xEF\xBF\xBD" /* U+FFFD */

enum {
    ESCAPE_LENGTH = 6 /* of \uXXXX */
};

/* The UTF-16 unit of the escape at `next`, or -1 if there is none. */
static long escaped_unit(const char *next, const char *end)
{
    char digits[ESCAPE_LENGTH - 1] = "";
    if (end - next < ESCAPE_LENGTH || next[0] != '\\' || next[1] != 'u')
        return -1;
    memcpy(digits, next + 2, sizeof digits - 1);
    return strspn(digits, "0123456789abcdefABCDEF") == sizeof digits - 1 ? strtol(digits, NULL, 16)
                                                                         : -1;
}

static bool is_surrogate(long unit, long first)
{
    return unit >= first && unit < first + 0x400;
}

/* Each of these appends one character, or what stands for it, and returns the bytes that it took.
 */
static size_t mend_escape(struct buffer *text, const char *next, const char *end)
{
    long unit = escaped_unit(next, end);
    size_t length = unit >= 0 ? ESCAPE_LENGTH : end - next > 1 ? 2 : 1;
    if (is_surrogate(unit, 0xD800) && is_surrogate(escaped_unit(next + length, end), 0xDC00))
        length += ESCAPE_LENGTH;
    if (unit == 0)
        buffer_append_text(text, TREE_NUL_MARK);
    else if (length == ESCAPE_LENGTH && (is_surrogate(unit, 0xD800) || is_surrogate(unit, 0xDC00)))
        buffer_append_text(text, REPLACEMENT);
    else
        buffer_append(text, next, length);
    return length;
}

static size_t mend_bytes(struct buffer *text, const char *next, const char *end)
{
    unsigned char first = (unsigned char)*next;
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : first >= 0xC0 ? 2 : 1;
    json_auto_t *valid = length <= (size_t)(end - next) ? json_stringn(next, length) : NULL;
    if (!valid) {
        buffer_append_text(text, REPLACEMENT);
        return 1;
    }
    buffer_append(text, next, length);
    return length;
}

static json_t *mend_string(const char *next, const char *end)
{
    SCOPED(buffer_release) struct buffer text = {0};
    while (next < end) {
        next += *next == '\\' ? mend_escape(&text, next, end) : mend_bytes(&text, next, end);
        size_t plain = tree_text_plain_length(next, end);
        buffer_append(&text, next, plain);
        next += plain;
    }
    return json_loadb(text.bytes, text.length, JSON_DECODE_ANY, NULL);
}

static json_t *mend_number(const char *start, const char *end)
{
    SCOPED_FREE char *text = text_copy_part(start, (size_t)(end - start));
    char *rest = NULL;
    double value = strtod(text, &rest);
    return *rest ? NULL : json_real(isinf(value) ? copysign(DBL_MAX, value) : value);
}

json_t *tree_text_mend(const char *start, const char *end, const json_error_t *fault)
{
    if (json_error_code(fault) == json_error_numeric_overflow)
        return mend_number(start, end);
    return start < end && *start == '"' ? mend_string(start, end) : NULL;
}
