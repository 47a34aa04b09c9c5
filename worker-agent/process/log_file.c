#include "worker-agent/process/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

enum {
    SECONDS_LENGTH = sizeof "2000-01-01T00:00:00" - 1,
    STAMP_LENGTH = sizeof "2000-01-01T00:00:00.000Z " - 1,
    BLOCK_SIZE = 64 * 1024
};

int log_writer_open(struct log_writer *writer, const char *path, struct error *error)
{
    writer->inside_line = false;
    writer->descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return writer->descriptor < 0 ? error_system(error, "%s", path) : 0;
}

static void write_bytes(struct log_writer *writer, const char *bytes, size_t length)
{
    ssize_t written = TEMP_FAILURE_RETRY(write(writer->descriptor, bytes, length));
    if (written > 0)
        writer->inside_line = bytes[written - 1] != '\n';
}

void log_writer_append(struct log_writer *writer, const char *bytes, size_t length, int64_t now)
{
    SCOPED_FREE char *stamp =
        text_format("%.*s.%03dZ ", SECONDS_LENGTH, clock_format(now).text, (int)(now % 1000));
    SCOPED(buffer_release) struct buffer stamped = {0};
    for (size_t at = 0; at < length;) {
        const char *end = memchr(bytes + at, '\n', length - at);
        size_t part = end ? (size_t)(end - bytes) + 1 - at : length - at;
        if (at > 0 || !writer->inside_line)
            buffer_append_text(&stamped, stamp);
        buffer_append(&stamped, bytes + at, part);
        at += part;
    }
    write_bytes(writer, buffer_text(&stamped), stamped.length);
}

void log_writer_end_line(struct log_writer *writer)
{
    if (writer->inside_line)
        write_bytes(writer, "\n", 1);
}

struct log_reader {
    char *path;
    int descriptor;
    bool timestamps;
    struct clock_text since;
    off_t position;
    /* While the start of the tail is sought backwards: the line ends still to pass. Else 0. */
    int64_t line_ends_wanted;
    char stamp[STAMP_LENGTH];
    size_t stamp_length; /* how much of this line's stamp has been read */
    bool skipping;
};

static int open_file(struct log_reader *reader)
{
    if (reader->descriptor < 0)
        reader->descriptor = open(reader->path, O_RDONLY | O_CLOEXEC);
    return reader->descriptor;
}

static void begin_tail(struct log_reader *reader, int64_t lines)
{
    off_t size = lseek(reader->descriptor, 0, SEEK_END);
    char last;
    if (size <= 0 || pread(reader->descriptor, &last, 1, size - 1) != 1)
        return;
    /* The last byte belongs to the last line, whether or not it ends it. */
    reader->position = lines > 0 ? size - 1 : size;
    reader->line_ends_wanted = lines;
    if (lines == 0 && last != '\n') {
        reader->stamp_length = STAMP_LENGTH;
        reader->skipping = true;
    }
}

struct log_reader *log_reader_create(const char *path, struct log_selection selection)
{
    struct log_reader *reader = memory_allocate(sizeof *reader);
    reader->path = text_copy(path);
    reader->descriptor = -1;
    reader->timestamps = selection.timestamps;
    reader->since = clock_format(selection.since);
    if (open_file(reader) >= 0 && selection.tail_lines >= 0)
        begin_tail(reader, selection.tail_lines);
    return reader;
}

void log_reader_destroy(struct log_reader *reader)
{
    file_close(&reader->descriptor);
    free(reader->path);
    free(reader);
}

static int seek_tail(struct log_reader *reader, struct error *error)
{
    char block[BLOCK_SIZE];
    off_t start = reader->position > BLOCK_SIZE ? reader->position - BLOCK_SIZE : 0;
    ssize_t length = pread(reader->descriptor, block, (size_t)(reader->position - start), start);
    if (length < 0)
        return error_system(error, "%s", reader->path);
    while (length > 0 && (block[length - 1] != '\n' || --reader->line_ends_wanted > 0))
        length--;
    reader->position = start + length;
    if (reader->position == 0)
        reader->line_ends_wanted = 0;
    return 1;
}

/* `bytes` lie within one line. */
static void select_part(struct log_reader *reader, const char *bytes, size_t length,
                        struct buffer *output)
{
    size_t missing = STAMP_LENGTH - reader->stamp_length;
    size_t taken = missing < length ? missing : length;
    memcpy(reader->stamp + reader->stamp_length, bytes, taken);
    reader->stamp_length += taken;
    if (taken > 0 && taken == missing) {
        reader->skipping = memcmp(reader->stamp, reader->since.text, SECONDS_LENGTH) < 0;
        if (reader->timestamps && !reader->skipping)
            buffer_append(output, reader->stamp, STAMP_LENGTH);
    }
    if (!reader->skipping)
        buffer_append(output, bytes + taken, length - taken);
}

int log_reader_read(struct log_reader *reader, struct buffer *output, struct error *error)
{
    if (open_file(reader) < 0)
        return errno == ENOENT ? 0 : error_system(error, "%s", reader->path);
    if (reader->line_ends_wanted > 0)
        return seek_tail(reader, error);
    char block[BLOCK_SIZE];
    ssize_t length = pread(reader->descriptor, block, sizeof block, reader->position);
    if (length < 0)
        return error_system(error, "%s", reader->path);
    reader->position += length;
    for (const char *next = block; next < block + length;) {
        const char *line_end = memchr(next, '\n', (size_t)(block + length - next));
        const char *end = line_end ? line_end + 1 : block + length;
        select_part(reader, next, (size_t)(end - next), output);
        if (line_end)
            reader->stamp_length = 0;
        next = end;
    }
    return length > 0;
}
