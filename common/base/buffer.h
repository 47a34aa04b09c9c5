/* A growing run of bytes. Start from `SCOPED(buffer_release) struct buffer buffer = {0};`. */
#pragma once

#include "common/base/memory.h"

struct buffer {
    char *bytes; /* NULL until the first append; then always followed by a NUL */
    size_t length;
    size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents as a string, never NULL. Valid until the buffer next changes. */
const char *buffer_text(const struct buffer *buffer);

/* Drops the first `length` bytes, or all after them. Both keep the memory. */
void buffer_consume(struct buffer *buffer, size_t length);
void buffer_truncate(struct buffer *buffer, size_t length);

/* Hands the contents to the caller to free(), and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
void buffer_release(struct buffer *buffer);
