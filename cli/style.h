/* Colour and the width of text on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "common/base/buffer.h"

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_BUSY,
    STYLE_WARNING,
    STYLE_BAD,
};

#define STYLE_RESET "\x1B[0m"

/* True for a terminal that understands escape sequences. */
bool style_is_screen(FILE *stream);
/* The same, unless NO_COLOR is set. */
bool style_has_colour(FILE *stream);

/* Appends text that is already safe, in the style if `stream`, where it is bound, has colour. */
void style_append(struct buffer *out, FILE *stream, enum style style, const char *text);
/* The same in a colour that follows from the text, so that names can be told apart. */
void style_append_name(struct buffer *out, FILE *stream, const char *text);

/* The style of a word such as "Running" or "NotReady". */
enum style style_of_state(const char *state);

/* How many columns safe text takes, and the length of its longest start that fits in `columns`.
 * Both pass over what style_append() adds. */
size_t style_width(const char *text, size_t length);
size_t style_fit(const char *text, size_t length, size_t columns);
