#include "common/base/log.h"

#include <ctype.h>
#include <jansson.h>
#include <stdio.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static enum log_level threshold = LOG_LEVEL_INFO;
static bool as_json;

int log_configure(const char *level, const char *format, struct error *error)
{
    size_t chosen = level ? 0 : threshold;
    while (level && chosen < COUNT_OF(level_names) && !text_equal(level, level_names[chosen]))
        chosen++;
    if (chosen == COUNT_OF(level_names))
        return error_set(error, ERROR_INVALID,
                         "log level \"%s\" is not debug, info, warning or error", level);
    if (format && !text_equal(format, "text") && !text_equal(format, "json"))
        return error_set(error, ERROR_INVALID, "log format \"%s\" is not text or json", format);
    threshold = (enum log_level)chosen;
    as_json = format ? text_equal(format, "json") : as_json;
    return 0;
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level < threshold)
        return;
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *message = text_format_list(format, arguments);
    va_end(arguments);

    struct clock_text time = clock_format(clock_system());
    SCOPED(buffer_release) struct buffer line = {0};
    if (as_json) {
        json_t *unicode = json_string(message);
        SCOPED_FREE char *ascii = text_copy_ascii(message);
        json_auto_t *record =
            json_pack("{ss ss so}", "time", time.text, "level", level_names[level], "message",
                      unicode ? unicode : json_string(ascii));
        size_t length = json_dumpb(record, NULL, 0, JSON_COMPACT);
        SCOPED_FREE char *text = memory_allocate(length);
        json_dumpb(record, text, length, JSON_COMPACT);
        buffer_append(&line, text, length);
    } else {
        buffer_format(&line, "%s %s: ", time.text, level_names[level]);
        for (const char *byte = message; *byte; byte++)
            if (iscntrl((unsigned char)*byte))
                buffer_format(&line, "\\x%02x", (unsigned char)*byte);
            else
                buffer_append(&line, byte, 1);
    }
    buffer_append_text(&line, "\n");
    fputs(line.bytes, stderr);
}
