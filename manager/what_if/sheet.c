#include "manager/what_if/sheet.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "manager/what_if/numeral.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\u00A0"
#define NOWHERE SIZE_MAX

enum {
    COLUMN_LIMIT = 16384, /* as in a spreadsheet */
    PARSER_BLOCK = 1 << 20
};

struct sheet {
    const char *name;
    const struct sheet_form *form;
    char decimal_mark;
    char delimiter;
    struct buffer texts; /* each ends with a NUL; the first is "" */
    size_t *rows;        /* for each: its line, and then the offset of each column's text */
    size_t row_count;
    size_t capacity;
};

/* One pass over the text with one delimiter. */
struct pass {
    struct sheet *sheet;
    struct csv_parser parser;
    int (*take_row)(struct pass *pass, struct error *error);
    struct error *error;
    int result;  /* 1 once `take_row` wants no more, and -1 after an error */
    size_t line; /* on which the current row began */
    struct buffer row;
    size_t starts[COLUMN_LIMIT];
    size_t cell_count;

    size_t *places; /* of each of the form's columns among the cells */
    size_t width;   /* of the header; 0 until it has been read */
    size_t header_line;
    size_t header_matches;
    struct findings *findings;
};

static const char *cell_at(const struct pass *pass, size_t place)
{
    return place < pass->cell_count ? pass->row.bytes + pass->starts[place] : "";
}

static int blame_line(const struct pass *pass, struct error *error)
{
    return error_wrap(error, "%s:%zu", pass->sheet->name, pass->line);
}

static size_t space_length(const char *text, size_t length, bool at_end)
{
    size_t wide = strlen(NO_BREAK_SPACE);
    if (length >= wide && memcmp(at_end ? text + length - wide : text, NO_BREAK_SPACE, wide) == 0)
        return wide;
    return length > 0 && isspace((unsigned char)text[at_end ? length - 1 : 0]);
}

static void on_cell(void *bytes, size_t length, void *context)
{
    struct pass *pass = context;
    const char *text = length ? bytes : "";
    if (pass->cell_count == COLUMN_LIMIT)
        return;
    for (size_t space; (space = space_length(text, length, false)); length -= space)
        text += space;
    for (size_t space; (space = space_length(text, length, true));)
        length -= space;
    pass->starts[pass->cell_count++] = pass->row.length;
    buffer_append(&pass->row, text, length);
    buffer_append(&pass->row, "", 1);
}

static void on_row(int terminator, void *context)
{
    (void)terminator;
    struct pass *pass = context;
    if (pass->result == 0 && pass->row.length > pass->cell_count)
        pass->result = pass->take_row(pass, pass->error);
    buffer_truncate(&pass->row, 0);
    pass->cell_count = 0;
}

/* A tab may be the delimiter. */
static int is_space(unsigned char byte)
{
    return byte == ' ';
}

static size_t line_length(const char *bytes, size_t length)
{
    size_t end = 0;
    while (end < length && bytes[end] != '\n' && bytes[end] != '\r')
        end++;
    if (end + 1 < length && bytes[end] == '\r' && bytes[end + 1] == '\n')
        end++;
    return end < length ? end + 1 : end;
}

/* The parser does not count lines, so it is given one at a time. */
static int go_through(struct pass *pass, const char *bytes, size_t length, size_t line_limit)
{
    csv_init(&pass->parser, CSV_REPALL_NL);
    csv_set_delim(&pass->parser, (unsigned char)pass->sheet->delimiter);
    csv_set_space_func(&pass->parser, is_space);
    csv_set_blk_size(&pass->parser, PARSER_BLOCK);
    pass->result = 0;
    pass->line = 1;
    bool is_sound = true;
    for (size_t line = 1; length > 0 && line <= line_limit && is_sound && !pass->result; line++) {
        size_t part = line_length(bytes, length);
        is_sound = csv_parse(&pass->parser, bytes, part, on_cell, on_row, pass) == part;
        if (is_sound && pass->cell_count == 0 && !pass->parser.quoted && line < line_limit)
            pass->line = line + (part < length);
        bytes += part;
        length -= part;
    }
    is_sound = is_sound && csv_fini(&pass->parser, on_cell, on_row, pass) == 0;
    csv_free(&pass->parser);
    if (is_sound || pass->result)
        return pass->result;
    error_set(pass->error, ERROR_BAD_REQUEST,
              "a quotation mark is not closed, or is out of place; a cell that holds one must be "
              "quoted, with the mark doubled");
    return blame_line(pass, pass->error);
}

/* The header */

static bool is_title(const char *text, const char *title)
{
    for (;; text++, title++) {
        while (*text && !isalnum((unsigned char)*text) && isascii(*text))
            text++;
        while (*title == '_')
            title++;
        if (tolower((unsigned char)*text) != *title || !*title)
            return !*text && !*title;
    }
}

static size_t find_title(const struct pass *pass, const char *title, size_t from)
{
    for (size_t place = from; place < pass->cell_count; place++)
        if (is_title(cell_at(pass, place), title))
            return place;
    return NOWHERE;
}

static int weigh_header(struct pass *pass, struct error *error)
{
    (void)error;
    const struct sheet_form *form = pass->sheet->form;
    size_t matches = 0;
    for (size_t column = 0; column < form->column_count; column++)
        matches += find_title(pass, form->columns[column].title, 0) != NOWHERE;
    if (matches > pass->header_matches) {
        pass->header_matches = matches;
        pass->header_line = pass->line;
    }
    return 0;
}

/* The header is the first row that has the most titles, with whichever delimiter gives it those. */
static int find_header(struct pass *pass, const char *bytes, size_t length, struct error *error)
{
    const struct sheet_form *form = pass->sheet->form;
    char best = 0;
    pass->take_row = weigh_header;
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        size_t before = pass->header_matches;
        pass->sheet->delimiter = *delimiter;
        go_through(pass, bytes, length, SHEET_HEADER_LINES);
        if (pass->header_matches > before)
            best = *delimiter;
    }
    pass->sheet->delimiter = best;
    if (best)
        return 0;
    SCOPED(buffer_release) struct buffer titles = {0};
    for (size_t column = 0; column < form->column_count; column++)
        if (form->columns[column].is_required)
            buffer_format(&titles, "%s%s", titles.length ? "," : "", form->columns[column].title);
    return error_set(error, ERROR_BAD_REQUEST,
                     "%s: none of its first %d lines is a header with the columns %s",
                     pass->sheet->name, SHEET_HEADER_LINES, buffer_text(&titles));
}

/* The title, among those that are no column's, that is most like this one; or NULL. */
static const char *find_misspelling(const struct pass *pass, const char *title)
{
    const struct sheet_form *form = pass->sheet->form;
    struct suggestion suggestion = {.word = title};
    for (size_t place = 0; place < pass->cell_count; place++) {
        size_t column = 0;
        while (column < form->column_count && pass->places[column] != place)
            column++;
        if (column == form->column_count)
            suggest_consider(&suggestion, cell_at(pass, place));
    }
    return suggestion.best;
}

static int read_header(struct pass *pass, struct error *error)
{
    const struct sheet_form *form = pass->sheet->form;
    for (size_t column = 0; column < form->column_count; column++)
        pass->places[column] = find_title(pass, form->columns[column].title, 0);
    for (size_t column = 0; column < form->column_count; column++) {
        const char *title = form->columns[column].title;
        size_t place = pass->places[column];
        const char *like = place == NOWHERE ? find_misspelling(pass, title) : NULL;
        if (place != NOWHERE && find_title(pass, title, place + 1) != NOWHERE)
            return error_set(error, ERROR_BAD_REQUEST, "the header has %s twice", title);
        if (place == NOWHERE && form->columns[column].is_required)
            return error_set(error, ERROR_BAD_REQUEST, "the header has no column %s%s%.64s%s",
                             title, like ? " (is it \"" : "", like ? like : "", like ? "\"?)" : "");
        if (like)
            findings_warn(pass->findings, "%s:%zu: the column \"%.64s\" is ignored (is it %s?)",
                          pass->sheet->name, pass->line, like, title);
    }
    pass->width = pass->cell_count;
    csv_set_opts(&pass->parser, CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI);
    return 0;
}

/* The rows */

/* Sheets that were joined, or printed in pages, repeat the header. */
static bool repeats_header(const struct pass *pass)
{
    const struct sheet_form *form = pass->sheet->form;
    for (size_t column = 0; column < form->column_count; column++)
        if (form->columns[column].is_required &&
            !is_title(cell_at(pass, pass->places[column]), form->columns[column].title))
            return false;
    return true;
}

static bool is_utf8(const char *text)
{
    json_auto_t *string = json_string(text);
    return string != NULL;
}

static int keep_row(struct pass *pass, struct error *error)
{
    struct sheet *sheet = pass->sheet;
    const struct sheet_form *form = sheet->form;
    for (size_t place = pass->width; place < pass->cell_count; place++)
        if (*cell_at(pass, place))
            return error_set(error, ERROR_BAD_REQUEST,
                             "the row has %zu cells, but the header has %zu; a cell that holds the "
                             "delimiter must be quoted",
                             pass->cell_count, pass->width);
    if (sheet->row_count == form->row_limit)
        return error_set(error, ERROR_TOO_LARGE, "there are more than %zu rows", form->row_limit);
    size_t stride = form->column_count + 1;
    sheet->rows = memory_reserve(sheet->rows, &sheet->capacity, (sheet->row_count + 1) * stride,
                                 sizeof *sheet->rows);
    size_t *row = &sheet->rows[sheet->row_count++ * stride];
    *row++ = pass->line;
    for (size_t column = 0; column < form->column_count; column++) {
        const char *text = cell_at(pass, pass->places[column]);
        row[column] = *text ? sheet->texts.length : 0;
        if (!*text)
            continue;
        if (!is_utf8(text))
            return error_set(error, ERROR_BAD_REQUEST,
                             "%s: the text is not UTF-8; save the file as \"CSV UTF-8\"",
                             form->columns[column].title);
        buffer_append(&sheet->texts, text, strlen(text) + 1);
    }
    return 0;
}

static int read_row(struct pass *pass, struct error *error)
{
    if (pass->line < pass->header_line || (pass->width && repeats_header(pass)))
        return 0;
    return (pass->width ? keep_row : read_header)(pass, error) < 0 ? blame_line(pass, error) : 0;
}

/* A number that can be read with only one of the marks shows which the sheet has. Where none does,
 * a file with commas between its cells has points in its numbers, unless they hold commas too. */
static char infer_decimal_mark(const struct sheet *sheet)
{
    bool shows_point = false;
    bool shows_comma = false;
    bool holds_commas = false;
    for (struct sheet_cell cell = {sheet, 0, 0}; cell.row < sheet->row_count; cell.row++) {
        for (cell.column = 0; cell.column < sheet->form->column_count; cell.column++) {
            const char *text = sheet_text(cell);
            if (!sheet->form->columns[cell.column].is_numeric || !strpbrk(text, ".,"))
                continue;
            double unused;
            bool with_point = numeral_read(text, '.', &unused);
            bool with_comma = numeral_read(text, ',', &unused);
            shows_point |= with_point && !with_comma;
            shows_comma |= with_comma && !with_point;
            holds_commas |= strchr(text, ',') != NULL;
        }
    }
    if (shows_point != shows_comma)
        return shows_point ? '.' : ',';
    return sheet->delimiter == ',' && !holds_commas ? '.' : '\0';
}

static void pass_close(struct pass **pass)
{
    buffer_release(&(*pass)->row);
    free((*pass)->places);
    free(*pass);
}

struct sheet *sheet_parse(const char *bytes, size_t length, const char *name,
                          const struct sheet_form *form, struct findings *findings,
                          struct error *error)
{
    if (memchr(bytes, '\0', length)) {
        error_set(error, ERROR_BAD_REQUEST,
                  "%s: this is a workbook, UTF-16 or other data, and not UTF-8 text; save it as "
                  "\"CSV UTF-8\"",
                  name);
        return NULL;
    }
    size_t mark = strlen(BYTE_ORDER_MARK);
    for (; length >= mark && memcmp(bytes, BYTE_ORDER_MARK, mark) == 0; length -= mark)
        bytes += mark;
    SCOPED(sheet_close) struct sheet *sheet = memory_allocate(sizeof *sheet);
    *sheet = (struct sheet){name, form, .decimal_mark = form->decimal_mark};
    buffer_append(&sheet->texts, "", 1);
    SCOPED(pass_close) struct pass *pass = memory_allocate(sizeof *pass);
    pass->sheet = sheet;
    pass->error = error;
    pass->findings = findings;
    pass->places = memory_allocate_array(form->column_count, sizeof *pass->places);
    if (find_header(pass, bytes, length, error) < 0)
        return NULL;
    pass->take_row = read_row;
    if (go_through(pass, bytes, length, SIZE_MAX) < 0)
        return NULL;
    if (!sheet->decimal_mark)
        sheet->decimal_mark = infer_decimal_mark(sheet);
    return TAKE(sheet);
}

void sheet_close(struct sheet **sheet)
{
    if (!*sheet)
        return;
    buffer_release(&(*sheet)->texts);
    free((*sheet)->rows);
    free(TAKE(*sheet));
}

size_t sheet_count_rows(const struct sheet *sheet)
{
    return sheet->row_count;
}

static const size_t *row_of(struct sheet_cell cell)
{
    return &cell.sheet->rows[cell.row * (cell.sheet->form->column_count + 1)];
}

const char *sheet_text(struct sheet_cell cell)
{
    return cell.sheet->texts.bytes + row_of(cell)[cell.column + 1];
}

int sheet_blame(struct sheet_cell cell, struct error *error)
{
    return error_wrap(error, "%s:%zu: %s", cell.sheet->name, *row_of(cell),
                      cell.sheet->form->columns[cell.column].title);
}

int sheet_number(struct sheet_cell cell, double *number, struct error *error)
{
    const char *text = sheet_text(cell);
    char mark = cell.sheet->decimal_mark;
    double other = 0;
    bool with_point = mark != ',' && numeral_read(text, '.', number);
    bool with_comma = mark != '.' && numeral_read(text, ',', with_point ? &other : number);
    if (with_point && with_comma && other != *number)
        error_set(error, ERROR_INVALID,
                  "\"%s\" could be %g or %g; give --decimal-mark point or --decimal-mark comma",
                  text, *number, other);
    else if (with_point || with_comma)
        return 0;
    else if (!*text)
        error_set(error, ERROR_INVALID, "is empty");
    else
        error_set(error, ERROR_INVALID, "\"%.64s\" is %s", text,
                  *text == '-' && isdigit((unsigned char)text[1]) ? "negative" : "not a number");
    return sheet_blame(cell, error);
}
