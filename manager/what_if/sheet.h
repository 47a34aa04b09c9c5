/* A table in CSV, as spreadsheets save it: UTF-8 with or without a byte order mark, any line ends,
 * commas, semicolons or tabs, and perhaps a title above the header and empty rows below it.
 *
 * Errors start with "NAME:LINE: ", and go on with the column if they are about one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/document/findings.h"

enum {
    SHEET_HEADER_LINES = 50 /* the header is among so many first lines */
};

/* A title matches whatever its case, spaces and punctuation: "Submit (s)" is submit_s. */
struct sheet_column {
    const char *title;
    bool is_required;
    bool is_numeric;
};

struct sheet_form {
    const struct sheet_column *columns; /* any other column is passed over */
    size_t column_count;
    size_t row_limit;
    char decimal_mark; /* '.' or ','; or 0 to go by what the sheet's numbers show */
};

struct sheet;

/* `name` and `form` must outlive the sheet. It warns of a title that looks like a misspelt one. */
struct sheet *sheet_parse(const char *bytes, size_t length, const char *name,
                          const struct sheet_form *form, struct findings *findings,
                          struct error *error);
void sheet_close(struct sheet **sheet);

size_t sheet_count_rows(const struct sheet *sheet);

/* A row from 0, and an index into the form's columns. */
struct sheet_cell {
    const struct sheet *sheet;
    size_t row;
    size_t column;
};

/* UTF-8 without the spaces around it. It is "" for an optional column that the sheet lacks. */
const char *sheet_text(struct sheet_cell cell);
/* A number that is not negative, such as 1.5, 1,5, 1 000 or 1.2E+06. One that could be read in two
 * ways, such as 1,500, is refused unless the decimal mark is known. */
int sheet_number(struct sheet_cell cell, double *number, struct error *error);
/* Puts the cell's place in front of the error. Returns -1. */
int sheet_blame(struct sheet_cell cell, struct error *error);
