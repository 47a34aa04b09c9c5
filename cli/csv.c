#include "cli/csv.h"

#include <string.h>

#include "cli/terminal.h"

/* A spreadsheet would run a cell that starts like a formula, even a quoted one. */
void csv_print_text(const char *text)
{
    SCOPED(buffer_release) struct buffer safe = {0};
    terminal_escape(&safe, text, strlen(text), TERMINAL_ONE_LINE);
    const char *next = buffer_text(&safe);
    char first = next[strspn(next, " ")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", stdout);
    for (; *next; next++) {
        if (*next == '"')
            putchar('"');
        putchar(*next);
    }
    fputs("\",", stdout);
}
