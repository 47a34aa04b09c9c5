/* C strings. A function that returns `char *` gives the caller memory to free(). */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/memory.h"

/* NULL gives NULL. */
char *text_copy(const char *text);
char *text_copy_part(const char *text, size_t length) __attribute__((returns_nonnull));
/* All but the text's ASCII becomes '?'. */
char *text_copy_ascii(const char *text) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *text_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0)
    __attribute__((returns_nonnull));

/* Frees `*slot` and puts a copy of `text` there. */
void text_replace(char **slot, const char *text);

/* Copies into a fixed array, cutting between characters if it must. */
void text_store(char *destination, size_t size, const char *text);

/* These take NULL, which equals only itself and counts as empty. */
bool text_equal(const char *left, const char *right);
bool text_is_empty(const char *text);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* True if the whole of `text` is a decimal integer that fits. */
bool text_to_integer(const char *text, int64_t *value);

/* The ending of a regular noun that follows the count. */
const char *text_plural(size_t count);
