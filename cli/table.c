#include "cli/table.h"

#include <string.h>

#include "cli/terminal.h"
#include "common/text.h"

enum {
    COLUMN_GAP = 3
};

static size_t count_characters(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += ((unsigned char)text[i] & 0xC0) != 0x80;
    return count;
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);
    if (table->column > 0)
        buffer_append_text(&table->cells, "\t");
    size_t start = table->cells.length;
    terminal_escape(&table->cells, text, strlen(text), TERMINAL_ONE_LINE);
    size_t width =
        count_characters(buffer_text(&table->cells) + start, table->cells.length - start);
    if (table->column < TABLE_COLUMN_LIMIT && width > table->widths[table->column])
        table->widths[table->column] = width;
    table->column++;
}

void table_value(struct table *table, const json_t *value)
{
    bool is_text = !value || json_is_null(value) || json_is_string(value);
    SCOPED_FREE char *text = is_text ? text_copy(tree_as_string(value)) : tree_dump(value);
    table_cell(table, "%s", *text ? text : "-");
}

void table_end_row(struct table *table)
{
    buffer_append_text(&table->cells, "\n");
    table->column = 0;
}

void table_add_row(struct table *table, const char *const *cells)
{
    for (; *cells; cells++)
        table_cell(table, "%s", *cells);
    table_end_row(table);
}

void table_flush(struct table *table, FILE *stream)
{
    size_t column = 0;
    size_t padding = (size_t)table->indent; /* owed, but not printed at the end of a row */
    for (const char *cell = buffer_text(&table->cells); *cell;) {
        size_t length = strcspn(cell, "\t\n");
        if (length > 0) {
            fprintf(stream, "%*s%.*s", (int)padding, "", (int)length, cell);
            padding = 0;
        }
        padding += COLUMN_GAP;
        if (column < TABLE_COLUMN_LIMIT)
            padding += table->widths[column++] - count_characters(cell, length);
        if (cell[length] != '\t') {
            fputc('\n', stream);
            column = 0;
            padding = (size_t)table->indent;
        }
        cell += length + (cell[length] != '\0');
    }
    fflush(stream);
    buffer_truncate(&table->cells, 0);
}

void table_release(struct table *table)
{
    buffer_release(&table->cells);
}
