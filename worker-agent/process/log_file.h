/* A container's log on disk: its output as it came, with the time in front of each line.
 *
 * A log is written in numbered parts, of which two are kept: the newest at PATH, and the one before
 * at PATH.1. Each part but the first begins with a heading that gives its number. A reader shows
 * the heading only where the part before is missing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

enum {
    LOG_FILE_LEAST_LIMIT = 64 * 1024
};

struct log_writer;

/* The two parts together stay within `limit` bytes, and well within what the disk has room for. */
struct log_writer *log_writer_open(const char *path, int64_t limit, struct error *error);
/* Accepts NULL. */
void log_writer_close(struct log_writer *writer);
/* What cannot be written is dropped, and the log says so later: a full disk must not stop the job.
 * The file's time of modification moves even then. */
void log_writer_append(struct log_writer *writer, const char *bytes, size_t length, int64_t now);
/* Ends an unfinished line, if there is one. */
void log_writer_end_line(struct log_writer *writer);
/* Says in the log that output was dropped, if some was, even while the disk is still full. */
void log_writer_flush(struct log_writer *writer);
/* Puts the newest part back at its path, if it has been deleted or replaced there. */
int log_writer_restore(struct log_writer *writer, struct error *error);

struct log_selection {
    int64_t tail_lines; /* negative for all */
    int64_t since;      /* leave out lines from before this second; 0 for none */
    bool timestamps;
};

struct log_reader;

/* The file need not exist yet. */
struct log_reader *log_reader_create(const char *path, struct log_selection selection);
void log_reader_destroy(struct log_reader *reader);

/* Does a bounded amount of reading, and appends what is selected to `output`. Returns 0 at the
 * present end of the log, and 1 if there may be more. */
int log_reader_read(struct log_reader *reader, struct buffer *output, struct error *error);
/* Closes the file until the next read, so that deleting it frees its space. */
void log_reader_rest(struct log_reader *reader);
