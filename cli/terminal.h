/* Printing text that came from a server or a file, which must not be able to steer the terminal. */
#pragma once

#include "cli/style.h"
#include "common/document/tree.h"

enum terminal_policy {
    TERMINAL_ONE_LINE, /* escape every control character */
    TERMINAL_LOG,      /* keep line breaks, tabs, carriage returns and colours */
};

/* Appends the bytes, with controls and bytes that are not UTF-8 written as \xNN. */
void terminal_escape(struct buffer *out, const char *bytes, size_t length,
                     enum terminal_policy policy);

/* One safe line: a result on standard output, or a remark on standard error. */
void terminal_print(const char *format, ...) PRINTF_LIKE(1, 2);
void terminal_note(const char *format, ...) PRINTF_LIKE(1, 2);

/* A result that starts with a label in this style. */
void terminal_print_labelled(enum style style, const char *label, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* An empty line, and the title of a section. */
void terminal_heading(const char *title);

/* These go to standard error, after "error:" or "warning:". */
void terminal_error(const struct error *error);
void terminal_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void terminal_warnings(const json_t *warnings);

/* `format` is "json" or "yaml". */
void terminal_print_tree(const json_t *tree, const char *format);
/* The one object, or with any other number of them a List. */
void terminal_print_objects(json_t *objects, const char *format, bool always_list);
