#include "common/base/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

enum {
    SMALLEST_CAPACITY = 128
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    size_t needed = buffer->length + length + 1;
    if (!buffer->bytes || needed > buffer->capacity)
        buffer->bytes = memory_reserve(buffer->bytes, &buffer->capacity,
                                       needed > SMALLEST_CAPACITY ? needed : SMALLEST_CAPACITY, 1);
    if (length > 0)
        memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);
    buffer_append_text(buffer, text);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

void buffer_consume(struct buffer *buffer, size_t length)
{
    size_t rest = length < buffer->length ? buffer->length - length : 0;
    if (rest > 0)
        memmove(buffer->bytes, buffer->bytes + length, rest);
    buffer_truncate(buffer, rest);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length >= buffer->length)
        return;
    buffer->length = length;
    buffer->bytes[length] = '\0';
}

char *buffer_take(struct buffer *buffer)
{
    char *bytes = buffer->bytes ? buffer->bytes : text_copy("");
    *buffer = (struct buffer){0};
    return bytes;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
