#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "worker-agent/process/log_file.h"
#include "worker-agent/process/log_format.h"

enum {
    BLOCK_SIZE = 64 * 1024
};

struct part {
    int descriptor; /* negative while it is closed, or if there is no such part */
    int64_t number;
    off_t body; /* where its heading ends */
};

struct log_reader {
    char *path;
    struct part part;
    off_t position;
    bool timestamps;
    struct clock_text since;
    /* While the start of the tail is sought backwards: the line ends still to pass. Else 0. */
    int64_t line_ends_wanted;
    char stamp[LOG_STAMP_LENGTH];
    size_t stamp_length; /* how much of this line's stamp has been read */
    bool skipping;
};

static void close_part(struct part *part)
{
    file_close(&part->descriptor);
}

static int open_part(const char *path, const char *suffix, struct part *part, struct error *error)
{
    SCOPED_FREE char *name = text_format("%s%s", path, suffix);
    *part = (struct part){.descriptor = open(name, O_RDONLY | O_CLOEXEC), .number = 1};
    if (part->descriptor < 0)
        return errno == ENOENT ? 0 : error_system(error, "%s", name);
    char start[LOG_HEADING_LIMIT + 1] = "";
    if (pread(part->descriptor, start, LOG_HEADING_LIMIT, 0) < 0)
        return error_system(error, "%s", name);
    const char *text = start + LOG_STAMP_LENGTH;
    if (text_starts_with(text, LOG_HEADING_START) && strchr(text, '\n')) {
        int64_t number = strtoll(text + strlen(LOG_HEADING_START), NULL, 10);
        part->number = MAX(1, MIN(number, INT64_MAX - 1));
        part->body = strchr(text, '\n') + 1 - start;
    }
    return 0;
}

/* Opens the earliest part whose number is at least `least`, if there is one. The newer file is
 * looked at first, so that a part is not missed while it moves from one name to the other. */
static int find_part(const char *path, int64_t least, struct part *found, struct error *error)
{
    *found = (struct part){.descriptor = -1};
    const char *const suffixes[] = {"", LOG_OLDER_SUFFIX};
    for (size_t index = 0; index < COUNT_OF(suffixes); index++) {
        SCOPED(close_part) struct part part;
        if (open_part(path, suffixes[index], &part, error) < 0)
            return -1;
        if (part.descriptor < 0 || part.number < least ||
            (found->descriptor >= 0 && found->number <= part.number))
            continue;
        close_part(found);
        *found = part;
        part.descriptor = -1;
    }
    return 0;
}

static void enter(struct log_reader *reader, struct part *part)
{
    close_part(&reader->part);
    reader->part = *part;
    part->descriptor = -1;
}

/* The last byte belongs to the last line, whether or not it ends it. */
static void begin_tail(struct log_reader *reader, int64_t lines)
{
    off_t size = lseek(reader->part.descriptor, 0, SEEK_END);
    char last;
    if (size <= 0 || pread(reader->part.descriptor, &last, 1, size - 1) != 1)
        return;
    reader->position = lines > 0 ? size - 1 : size;
    reader->line_ends_wanted = lines;
    if (lines == 0 && last != '\n') {
        reader->stamp_length = LOG_STAMP_LENGTH;
        reader->skipping = true;
    }
}

struct log_reader *log_reader_create(const char *path, struct log_selection selection)
{
    struct log_reader *reader = memory_allocate(sizeof *reader);
    reader->path = text_copy(path);
    reader->part = (struct part){.descriptor = -1, .number = 1};
    reader->timestamps = selection.timestamps;
    reader->since = clock_format(selection.since);
    struct error ignored; /* the first read meets it again */
    if (selection.tail_lines >= 0 && open_part(path, "", &reader->part, &ignored) == 0)
        begin_tail(reader, selection.tail_lines);
    return reader;
}

void log_reader_rest(struct log_reader *reader)
{
    close_part(&reader->part);
}

void log_reader_destroy(struct log_reader *reader)
{
    close_part(&reader->part);
    free(reader->path);
    free(reader);
}

/* The tail begins before this part: in the one before it, or where the log was cut. */
static int seek_in_earlier_part(struct log_reader *reader, struct error *error)
{
    SCOPED(close_part) struct part earlier;
    if (find_part(reader->path, reader->part.number - 1, &earlier, error) < 0)
        return -1;
    if (earlier.descriptor >= 0 && earlier.number < reader->part.number) {
        enter(reader, &earlier);
        begin_tail(reader, reader->line_ends_wanted);
    } else {
        reader->position = 0;
        reader->line_ends_wanted = 0;
    }
    return 1;
}

static int seek_tail(struct log_reader *reader, struct error *error)
{
    /* The end of the heading counts as the end of the line before it. */
    off_t first = MAX(0, reader->part.body - 1);
    if (reader->position <= first)
        return seek_in_earlier_part(reader, error);
    char block[BLOCK_SIZE];
    off_t start = MAX(first, reader->position - BLOCK_SIZE);
    ssize_t length =
        pread(reader->part.descriptor, block, (size_t)(reader->position - start), start);
    if (length < 0)
        return error_system(error, "%s", reader->path);
    while (length > 0 && (block[length - 1] != '\n' || --reader->line_ends_wanted > 0))
        length--;
    reader->position = start + length;
    return 1;
}

/* `bytes` lie within one line. */
static void select_part(struct log_reader *reader, const char *bytes, size_t length,
                        struct buffer *output)
{
    size_t missing = LOG_STAMP_LENGTH - reader->stamp_length;
    size_t taken = missing < length ? missing : length;
    memcpy(reader->stamp + reader->stamp_length, bytes, taken);
    reader->stamp_length += taken;
    if (taken > 0 && taken == missing) {
        reader->skipping = memcmp(reader->stamp, reader->since.text, LOG_SECONDS_LENGTH) < 0;
        if (reader->timestamps && !reader->skipping)
            buffer_append(output, reader->stamp, LOG_STAMP_LENGTH);
    }
    if (!reader->skipping)
        buffer_append(output, bytes + taken, length - taken);
}

static int read_block(struct log_reader *reader, struct buffer *output, struct error *error)
{
    char block[BLOCK_SIZE];
    ssize_t length = pread(reader->part.descriptor, block, sizeof block, reader->position);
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

/* A line that the end of a part has split is joined again, unless output is missing in between. */
static void move_on(struct log_reader *reader, struct part *next, bool adjoins,
                    struct buffer *output)
{
    bool joins = adjoins && reader->stamp_length == LOG_STAMP_LENGTH;
    if (!joins && reader->stamp_length == LOG_STAMP_LENGTH && !reader->skipping)
        buffer_append_text(output, "\n");
    reader->position = !adjoins ? 0 : next->body + (joins ? LOG_STAMP_LENGTH : 0);
    reader->stamp_length = joins ? LOG_STAMP_LENGTH : 0;
    reader->line_ends_wanted = 0;
    enter(reader, next);
}

int log_reader_read(struct log_reader *reader, struct buffer *output, struct error *error)
{
    bool closed = reader->part.descriptor < 0;
    if (!closed && reader->line_ends_wanted > 0)
        return seek_tail(reader, error);
    int more = closed ? 0 : read_block(reader, output, error);
    if (more != 0 || (!closed && file_is_at(reader->part.descriptor, reader->path)))
        return more;

    int64_t wanted = reader->part.number + !closed;
    SCOPED(close_part) struct part found;
    if (find_part(reader->path, wanted, &found, error) < 0)
        return -1;
    if (found.descriptor < 0)
        return 0;
    /* The part may have grown just before the next one was begun. */
    if (!closed && (more = read_block(reader, output, error)) != 0)
        return more;
    if (found.number == reader->part.number)
        enter(reader, &found);
    else
        move_on(reader, &found, !closed && found.number == wanted, output);
    return 1;
}
