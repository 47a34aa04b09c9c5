#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *text_copy(const char *text)
{
    return text ? memory_require(strdup(text)) : NULL;
}

char *text_copy_part(const char *text, size_t length)
{
    return memory_require(strndup(text, length));
}

char *text_copy_ascii(const char *text)
{
    char *plain = text_copy_part(text, strlen(text));
    for (char *byte = plain; *byte; byte++)
        if ((unsigned char)*byte >= 0x80)
            *byte = '?';
    return plain;
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text = NULL;
    return memory_require(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

void text_replace(char **slot, const char *text)
{
    char *copy = text_copy(text);
    free(*slot);
    *slot = copy;
}

void text_store(char *destination, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    while (length > 0 && ((unsigned char)text[length] & 0xC0) == 0x80)
        length--;
    memmove(destination, text, length);
    destination[length] = '\0';
}

bool text_equal(const char *left, const char *right)
{
    /* Most comparisons are searches of tables, which the first letter settles without a call. */
    return left && right ? *left == *right && strcmp(left, right) == 0 : left == right;
}

bool text_is_empty(const char *text)
{
    return !text || !*text;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    return text && strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool text_to_integer(const char *text, int64_t *value)
{
    if (text_is_empty(text) || isspace((unsigned char)*text))
        return false;
    char *end = NULL;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno != 0 || *end)
        return false;
    *value = parsed;
    return true;
}

const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}
