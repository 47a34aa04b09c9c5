#include "common/base/log_tail.h"

#include <string.h>

#include "common/base/clock.h"

enum {
    STAMP_SIZE = 40
};

/* The length of the line's timestamp with its space, or 0 if it has none. */
static size_t read_stamp(const char *line, int64_t *instant)
{
    char stamp[STAMP_SIZE] = "";
    size_t length = strspn(line, "0123456789-+:.TZ");
    if (length >= sizeof stamp || line[length] != ' ')
        return 0;
    memcpy(stamp, line, length);
    return clock_parse(stamp, instant) ? length + 1 : 0;
}

/* A progress bar can make one line of megabytes, so a line is cut rather than dropped. */
static void trim(struct buffer *tail, size_t limit)
{
    size_t cut = tail->length - limit;
    while (((unsigned char)tail->bytes[cut] & 0xC0) == 0x80)
        cut++;
    const char *line_end = memrchr(tail->bytes, '\n', cut);
    size_t start = line_end ? (size_t)(line_end - tail->bytes) + 1 : 0;
    int64_t instant;
    size_t stamp = read_stamp(tail->bytes + start, &instant);
    if (cut > start + stamp) {
        memmove(tail->bytes + cut - stamp, tail->bytes + start, stamp);
        start = cut - stamp;
    }
    buffer_consume(tail, start);
}

void log_tail_append(struct buffer *tail, size_t limit, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length; at++) {
        size_t part = strnlen(bytes + at, length - at);
        buffer_append(tail, bytes + at, part);
        at += part;
    }
    if (tail->length > limit)
        trim(tail, limit);
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

void log_tail_select(const char *tail, struct log_tail_selection selection, struct buffer *output)
{
    int64_t left = 0;
    for (const char *line = tail; *line; line = next_line(line))
        left++;
    for (const char *line = tail; *line; line = next_line(line), left--) {
        int64_t instant = CLOCK_NEVER;
        size_t stamp = read_stamp(line, &instant);
        if ((selection.lines >= 0 && left > selection.lines) || instant < selection.since)
            continue;
        const char *start = selection.timestamps ? line : line + stamp;
        buffer_append(output, start, (size_t)(next_line(line) - start));
    }
}
