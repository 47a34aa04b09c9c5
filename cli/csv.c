#include "cli/csv.h"

#include <ctype.h>
#include <string.h>

#include "cli/terminal.h"
#include "common/base/clock.h"

/* A spreadsheet would run a cell that starts like a formula, even a quoted one. */
static void append_quoted(struct buffer *out, const char *text)
{
    SCOPED(buffer_release) struct buffer safe = {0};
    terminal_escape(&safe, text, strlen(text), TERMINAL_ONE_LINE);
    const char *next = buffer_text(&safe);
    char first = next[strspn(next, " ")];
    buffer_append_text(out, first && strchr("=+-@", first) ? "\"'" : "\"");
    for (; *next; next++) {
        if (*next == '"')
            buffer_append_text(out, "\"");
        buffer_append(out, next, 1);
    }
    buffer_append_text(out, "\"");
}

void csv_print_text(const char *text)
{
    SCOPED(buffer_release) struct buffer cell = {0};
    append_quoted(&cell, text);
    printf("%s,", buffer_text(&cell));
}

void csv_append_text(struct buffer *out, const char *text)
{
    const char *next = text;
    while (isalnum((unsigned char)*next) || (next > text && *next && strchr("-_./", *next)))
        next++;
    if (*next)
        append_quoted(out, text);
    else
        buffer_append_text(out, text);
}

void csv_append_seconds(struct buffer *out, int64_t time)
{
    buffer_format(out, "%.15g", (double)time / CLOCK_SECOND);
}
