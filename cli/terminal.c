#include "cli/terminal.h"

#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/document/yaml_writer.h"

/* Besides C0 and C1, the marks that reorder the text around them. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* The length of the printable character that the bytes start with, or 0. */
static size_t measure_character(const unsigned char *bytes, size_t length)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return !is_control(bytes[0]);
    size_t size = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4 || size > length)
        return 0;
    uint32_t code = bytes[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    return code < least[size] || is_control(code) ? 0 : size;
}

/* The length of the harmless control that the bytes start with, or 0. */
static size_t measure_log_control(const char *bytes, size_t length)
{
    if (*bytes == '\n' || *bytes == '\t' || *bytes == '\r')
        return 1;
    if (length < 3 || bytes[0] != '\x1B' || bytes[1] != '[')
        return 0;
    size_t end = 2;
    while (end < length && bytes[end] && strchr("0123456789;", bytes[end]))
        end++;
    return end < length && bytes[end] == 'm' ? end + 1 : 0;
}

void terminal_escape(struct buffer *out, const char *bytes, size_t length,
                     enum terminal_policy policy)
{
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        size = measure_character((const unsigned char *)bytes + at, length - at);
        if (size == 0 && policy == TERMINAL_LOG)
            size = measure_log_control(bytes + at, length - at);
        if (size > 0)
            buffer_append(out, bytes + at, size);
        else if (bytes[at] == '\n')
            buffer_append_text(out, "\\n");
        else
            buffer_format(out, "\\x%02x", (unsigned char)bytes[at]);
    }
}

PRINTF_LIKE(4, 0)
static void write_line(FILE *stream, enum style style, const char *label, const char *format,
                       va_list arguments)
{
    SCOPED_FREE char *text = text_format_list(format, arguments);
    SCOPED(buffer_release) struct buffer line = {0};
    SCOPED(buffer_release) struct buffer safe_label = {0};
    terminal_escape(&safe_label, label, strlen(label), TERMINAL_ONE_LINE);
    style_append(&line, stream, style, buffer_text(&safe_label));
    terminal_escape(&line, text, strlen(text), TERMINAL_ONE_LINE);
    if (stream != stdout)
        fflush(stdout); /* keeps the order when both go to one place */
    fprintf(stream, "%s\n", buffer_text(&line));
}

void terminal_print_labelled(enum style style, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, style, label, format, arguments);
    va_end(arguments);
}

PRINTF_LIKE(1, 2) static void print_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, STYLE_BAD, "error: ", format, arguments);
    va_end(arguments);
}

void terminal_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, STYLE_PLAIN, "", format, arguments);
    va_end(arguments);
}

void terminal_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, STYLE_PLAIN, "", format, arguments);
    va_end(arguments);
}

void terminal_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, STYLE_WARNING, "warning: ", format, arguments);
    va_end(arguments);
}

void terminal_heading(const char *title)
{
    putchar('\n');
    terminal_print_labelled(STYLE_HEADING, title, ":");
}

void terminal_error(const struct error *error)
{
    print_error("%s", error->message);
}

void terminal_warnings(const json_t *warnings)
{
    TREE_EACH_ITEM (warning, warnings)
        terminal_warning("%s", tree_as_string(warning));
}

void terminal_print_tree(const json_t *tree, const char *format)
{
    if (text_equal(format, "yaml")) {
        SCOPED_FREE char *text = yaml_dump(tree);
        fputs(text, stdout);
        return;
    }
    /* Plain JSON leaves the C1 controls unescaped. */
    size_t escaping = isatty(STDOUT_FILENO) ? JSON_ENSURE_ASCII : 0;
    json_dumpf(tree, stdout, JSON_INDENT(4) | JSON_SORT_KEYS | escaping);
    putchar('\n');
}

void terminal_print_objects(json_t *objects, const char *format, bool always_list)
{
    if (json_array_size(objects) == 1 && !always_list) {
        terminal_print_tree(json_array_get(objects, 0), format);
        return;
    }
    json_auto_t *list = json_pack("{sssssO}", "apiVersion", "v1", "kind", "List", "items", objects);
    terminal_print_tree(list, format);
}
