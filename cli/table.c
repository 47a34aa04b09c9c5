#include "cli/table.h"

#include <string.h>

#include "cli/terminal.h"
#include "common/base/text.h"

enum {
    COLUMN_GAP = 3
};

void table_styled(struct table *table, enum style style, const char *text)
{
    SCOPED(buffer_release) struct buffer safe = {0};
    terminal_escape(&safe, text, strlen(text), TERMINAL_ONE_LINE);
    if (table->column > 0)
        buffer_append_text(&table->cells, "\t");
    style_append(&table->cells, stdout, style, buffer_text(&safe));
    size_t width = style_width(buffer_text(&safe), safe.length);
    if (table->column < TABLE_COLUMN_LIMIT && width > table->widths[table->column])
        table->widths[table->column] = width;
    table->column++;
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);
    table_styled(table, STYLE_PLAIN, text);
}

void table_state(struct table *table, const char *state)
{
    table_styled(table, style_of_state(state), *state ? state : "-");
}

void table_value(struct table *table, const json_t *value)
{
    bool is_text = !value || json_is_null(value) || json_is_string(value);
    SCOPED_FREE char *text = is_text ? text_copy(tree_as_string(value)) : tree_dump(value);
    table_styled(table, STYLE_PLAIN, *text ? text : "-");
}

void table_end_row(struct table *table)
{
    buffer_append_text(&table->cells, "\n");
    table->column = 0;
}

void table_add_row(struct table *table, enum style style, const char *const *cells)
{
    for (; *cells; cells++)
        table_styled(table, style, *cells);
    table_end_row(table);
}

void table_render(struct table *table, struct buffer *out)
{
    size_t column = 0;
    size_t padding = (size_t)table->indent; /* owed, but not printed at the end of a row */
    for (const char *cell = buffer_text(&table->cells); *cell;) {
        size_t length = strcspn(cell, "\t\n");
        if (length > 0) {
            buffer_format(out, "%*s%.*s", (int)padding, "", (int)length, cell);
            padding = 0;
        }
        padding += COLUMN_GAP;
        if (column < TABLE_COLUMN_LIMIT)
            padding += table->widths[column++] - style_width(cell, length);
        if (cell[length] != '\t') {
            buffer_append_text(out, "\n");
            column = 0;
            padding = (size_t)table->indent;
        }
        cell += length + (cell[length] != '\0');
    }
    buffer_truncate(&table->cells, 0);
}

void table_flush(struct table *table, FILE *stream)
{
    SCOPED(buffer_release) struct buffer text = {0};
    table_render(table, &text);
    fputs(buffer_text(&text), stream);
    fflush(stream);
}

void table_release(struct table *table)
{
    buffer_release(&table->cells);
}
