/* Aligned columns of safe text, coloured if standard output has colour. */
#pragma once

#include "cli/style.h"
#include "common/document/tree.h"

enum {
    TABLE_COLUMN_LIMIT = 32 /* later columns are printed, but not aligned */
};

/* Start from `SCOPED(table_release) struct table table = {0};`. */
struct table {
    int indent;
    struct buffer cells; /* a tab between cells, and a line break after each row */
    size_t column;
    size_t widths[TABLE_COLUMN_LIMIT];
};

void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_styled(struct table *table, enum style style, const char *text);
/* A word such as "Running", in its colour. */
void table_state(struct table *table, const char *state);
/* A string as it is, anything else as JSON, and "-" for what is missing or empty. */
void table_value(struct table *table, const json_t *value);
void table_end_row(struct table *table);

/* Each adds these cells, and ends the row. */
#define table_row(table, ...) table_add_row(table, STYLE_PLAIN, TREE_PATH(__VA_ARGS__))
#define table_titles(table, ...) table_add_row(table, STYLE_HEADING, TREE_PATH(__VA_ARGS__))
void table_add_row(struct table *table, enum style style, const char *const *cells);

/* Each writes and drops the rows. The widths stay, so that later rows line up with these. */
void table_render(struct table *table, struct buffer *out);
void table_flush(struct table *table, FILE *stream);
void table_release(struct table *table);
