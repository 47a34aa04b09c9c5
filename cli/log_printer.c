#include "cli/log_printer.h"

#include <string.h>

#include "cli/terminal.h"

enum {
    LONGEST_LINE = 1024 * 1024
};

static void print_line(struct log_printer *printer)
{
    SCOPED(buffer_release) struct buffer out = {0};
    const struct buffer *line = &printer->line;
    buffer_append_text(&out, printer->prefix);
    if (printer->is_terminal)
        terminal_escape(&out, line->bytes, line->length, TERMINAL_LOG);
    else
        buffer_append(&out, line->bytes, line->length);
    /* A colour that is left on would spread to other pods' lines, and to the shell. */
    if (printer->is_terminal && memchr(line->bytes, '\x1B', line->length))
        buffer_append_text(&out, STYLE_RESET);
    char last = line->bytes[line->length - 1];
    if (*printer->prefix && last != '\n' && last != '\r')
        buffer_append_text(&out, "\n");
    fwrite(out.bytes, 1, out.length, printer->stream);
    buffer_truncate(&printer->line, 0);
}

/* A lone carriage return ends a line too, so that progress bars move. */
static void print_bytes(struct log_printer *printer, const char *bytes, size_t length)
{
    struct buffer *line = &printer->line;
    for (size_t at = 0, size; at < length; at += size) {
        if (line->length > 0 && line->bytes[line->length - 1] == '\r' && bytes[at] != '\n')
            print_line(printer);
        size = 1;
        while (at + size < length && bytes[at + size - 1] != '\n' && bytes[at + size - 1] != '\r')
            size++;
        buffer_append(line, bytes + at, size);
        if (bytes[at + size - 1] == '\n' || line->length >= LONGEST_LINE)
            print_line(printer);
    }
    fflush(printer->stream);
}

static bool start_over(struct log_printer *printer)
{
    log_printer_flush(printer);
    buffer_truncate(&printer->head, 0);
    buffer_truncate(&printer->recent, 0);
    printer->taken = printer->position = 0;
    return false;
}

bool log_printer_write(struct log_printer *printer, const char *bytes, size_t length)
{
    size_t recent_start = printer->taken - printer->recent.length;
    for (; length > 0 && printer->position < printer->taken; bytes++, length--) {
        size_t at = printer->position++;
        if ((at < printer->head.length && *bytes != printer->head.bytes[at]) ||
            (at >= recent_start && *bytes != printer->recent.bytes[at - recent_start]))
            return start_over(printer);
    }
    if (length == 0)
        return true;
    print_bytes(printer, bytes, length);
    printer->taken = printer->position += length;
    if (printer->head.length < LOG_PRINTER_HEAD)
        buffer_append(&printer->head, bytes, length);
    buffer_append(&printer->recent, bytes, length);
    if (printer->recent.length > LOG_PRINTER_OVERLAP)
        buffer_consume(&printer->recent, printer->recent.length - LOG_PRINTER_OVERLAP);
    return true;
}

void log_printer_rewind(struct log_printer *printer)
{
    printer->position = 0;
}

bool log_printer_reach_end(struct log_printer *printer)
{
    /* An empty reading proves nothing: a worker gives one for a container that is restarting. */
    return printer->position == 0 || printer->position == printer->taken || start_over(printer);
}

bool log_printer_ends_with(const struct log_printer *printer, const char *bytes, size_t length)
{
    const struct buffer *recent = &printer->recent;
    size_t shared = length < recent->length ? length : recent->length;
    if (shared == 0)
        return length == 0;
    return memcmp(bytes + length - shared, recent->bytes + recent->length - shared, shared) == 0;
}

void log_printer_flush(struct log_printer *printer)
{
    if (printer->line.length > 0)
        print_line(printer);
    fflush(printer->stream);
}

void log_printer_release(struct log_printer *printer)
{
    log_printer_flush(printer);
    buffer_release(&printer->line);
    buffer_release(&printer->head);
    buffer_release(&printer->recent);
}
