/* A container's log on disk: its output as it came, with the time in front of each line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/error.h"

struct log_writer {
    int descriptor;
    bool inside_line;
};

int log_writer_open(struct log_writer *writer, const char *path, struct error *error);
/* What cannot be written is dropped: a full disk must not stop the job. */
void log_writer_append(struct log_writer *writer, const char *bytes, size_t length, int64_t now);
/* Ends an unfinished line, if there is one. */
void log_writer_end_line(struct log_writer *writer);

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
 * present end of the file, and 1 if there may be more. */
int log_reader_read(struct log_reader *reader, struct buffer *output, struct error *error);
