#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"
#include "worker-agent/process/log_file.h"
#include "worker-agent/process/log_format.h"

enum {
    /* The part of a line that is sure not to be split between two parts. */
    LINE_ROOM = LOG_FILE_LEAST_LIMIT / 8,
    /* A log this short is not what fills a disk, so it is not cut to make room. */
    SMALL_PART = 256 * 1024,
    COPY_BLOCK = 16 * 1024 * 1024
};

struct log_writer {
    char *path;
    int descriptor;
    int64_t limit;
    int64_t part;
    int64_t size; /* of that part */
    bool inside_line;
    int64_t dropped; /* bytes, since the last good write */
    int why_dropped; /* an errno */
};

struct log_writer *log_writer_open(const char *path, int64_t limit, struct error *error)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        error_system(error, "%s", path);
        return NULL;
    }
    /* So that even an empty log has room to say that its output was dropped. */
    (void)fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, LOG_HEADING_LIMIT);
    struct log_writer *writer = memory_allocate(sizeof *writer);
    *writer = (struct log_writer){.path = text_copy(path),
                                  .descriptor = descriptor,
                                  .limit = MAX(limit, LOG_FILE_LEAST_LIMIT),
                                  .part = 1};
    return writer;
}

static char *format_stamp(int64_t now)
{
    return text_format("%.*s.%03dZ ", LOG_SECONDS_LENGTH, clock_format(now).text,
                       (int)(now % 1000));
}

/* Returns how many bytes were not written. */
static size_t write_bytes(struct log_writer *writer, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(writer->descriptor, bytes, length));
        if (written <= 0) {
            writer->why_dropped = errno;
            break;
        }
        writer->size += written;
        writer->inside_line = bytes[written - 1] != '\n';
        bytes += written;
        length -= (size_t)written;
    }
    return length;
}

/* A part ends sooner once it is larger than all the room that is left on its disk. */
static int64_t largest_part(const struct log_writer *writer)
{
    int64_t largest = writer->limit / 2;
    struct statvfs disk;
    if (writer->size < SMALL_PART / 2 || fstatvfs(writer->descriptor, &disk) < 0 || !disk.f_blocks)
        return largest;
    return MIN(largest, MAX(SMALL_PART, (int64_t)(disk.f_bavail * disk.f_frsize)));
}

static bool begin_part(struct log_writer *writer, const char *stamp)
{
    SCOPED_FREE char *older = text_format("%s" LOG_OLDER_SUFFIX, writer->path);
    SCOPED_FREE char *heading =
        text_format("%s" LOG_HEADING_START "%" PRId64 ": the worker keeps the newest output, up to "
                    "%s (--max-log-size) and less when its disk is nearly full\n",
                    stamp, writer->part + 1, quantity_format("memory", writer->limit).text);
    ssize_t length = (ssize_t)strlen(heading);
    unlink(older);
    struct error ignored;
    SCOPED(file_draft_close) struct file_draft draft;
    if (file_draft_open(&draft, writer->path, &ignored) < 0 ||
        write(draft.descriptor, heading, (size_t)length) != length ||
        (rename(writer->path, older) < 0 && errno != ENOENT) ||
        rename(draft.path, writer->path) < 0) {
        writer->why_dropped = errno;
        return false;
    }
    close(writer->descriptor);
    writer->descriptor = draft.descriptor;
    draft.descriptor = -1;
    writer->part++;
    writer->size = length;
    writer->inside_line = false;
    return true;
}

static char *describe_dropping(const struct log_writer *writer, bool ends_line, const char *stamp)
{
    return text_format("%s%sferry: about %" PRId64 " bytes of output were dropped here: %s\n",
                       ends_line ? "\n" : "", stamp, writer->dropped,
                       strerror(writer->why_dropped));
}

static void admit_to_dropping(struct log_writer *writer, const char *stamp)
{
    if (writer->dropped == 0 || writer->size + LOG_HEADING_LIMIT > writer->limit / 2)
        return;
    SCOPED_FREE char *line = describe_dropping(writer, writer->inside_line, stamp);
    if (write_bytes(writer, line, strlen(line)) == 0)
        writer->dropped = 0;
}

/* Writes what belongs in the present part, and returns how many of the bytes that was. Near its end
 * a part takes only the rest of a line, so that few lines are split. */
static size_t fill_part(struct log_writer *writer, const char *bytes, size_t length,
                        const char *stamp)
{
    int64_t largest = largest_part(writer);
    SCOPED(buffer_release) struct buffer stamped = {0};
    size_t at = 0;
    for (bool inside_line = writer->inside_line; at < length;) {
        int64_t room = largest - writer->size - (int64_t)stamped.length;
        if (room <= (inside_line ? 0 : LINE_ROOM))
            break;
        if (!inside_line)
            buffer_append_text(&stamped, stamp);
        size_t most = MIN(length - at, (size_t)room - (inside_line ? 0 : LOG_STAMP_LENGTH));
        const char *end = memchr(bytes + at, '\n', most);
        size_t piece = end ? (size_t)(end - bytes) + 1 - at : most;
        buffer_append(&stamped, bytes + at, piece);
        at += piece;
        inside_line = !end;
    }
    size_t unwritten = write_bytes(writer, buffer_text(&stamped), stamped.length);
    /* The program's own share of those bytes, without the stamps. */
    if (stamped.length > 0)
        writer->dropped += (int64_t)howmany(at * unwritten, stamped.length);
    return at;
}

void log_writer_append(struct log_writer *writer, const char *bytes, size_t length, int64_t now)
{
    SCOPED_FREE char *stamp = format_stamp(now);
    admit_to_dropping(writer, stamp);
    for (size_t at = 0; (at += fill_part(writer, bytes + at, length - at, stamp)) < length;)
        if (!begin_part(writer, stamp)) {
            writer->dropped += (int64_t)(length - at);
            break;
        }
    if (writer->dropped > 0)
        futimens(writer->descriptor, NULL); /* or a full disk would look like a stall */
}

void log_writer_end_line(struct log_writer *writer)
{
    if (writer->inside_line)
        log_writer_append(writer, "\n", 1, clock_now());
}

void log_writer_flush(struct log_writer *writer)
{
    SCOPED_FREE char *stamp = format_stamp(clock_now());
    admit_to_dropping(writer, stamp);
    if (writer->dropped == 0)
        return;
    /* Writing over the last bytes takes no room. The writer's own descriptor only appends. */
    SCOPED_FREE char *line = describe_dropping(writer, true, stamp);
    SCOPED(file_close) int log = open(writer->path, O_WRONLY | O_CLOEXEC);
    ssize_t length = (ssize_t)strlen(line);
    if (writer->size >= length &&
        pwrite(log, line, (size_t)length, writer->size - length) == length) {
        writer->dropped = 0;
        writer->inside_line = false;
    }
}

int log_writer_restore(struct log_writer *writer, struct error *error)
{
    if (file_is_at(writer->descriptor, writer->path))
        return 0;
    SCOPED(file_draft_close) struct file_draft draft;
    if (file_draft_open(&draft, writer->path, error) < 0)
        return -1;
    off_t position = 0;
    ssize_t length;
    while ((length = sendfile(draft.descriptor, writer->descriptor, &position, COPY_BLOCK)) > 0)
        continue;
    if (length < 0)
        return error_system(error, "writing %s", writer->path);
    if (file_draft_commit(&draft, "", 0, 0600, error) < 0)
        return -1;
    close(writer->descriptor);
    writer->descriptor = draft.descriptor;
    draft.descriptor = -1;
    return 0;
}

void log_writer_close(struct log_writer *writer)
{
    if (!writer)
        return;
    close(writer->descriptor);
    free(writer->path);
    free(writer);
}
