/* Prints one pod's log in whole lines, so that several pods can share the output, and joins the
 * parts of a log that has to be fetched more than once. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "common/base/buffer.h"

enum {
    LOG_PRINTER_HEAD = 64 * 1024,
    LOG_PRINTER_OVERLAP = 4096
};

/* Set the first three members, and leave the rest zero. */
struct log_printer {
    FILE *stream;
    const char *prefix; /* borrowed; "" for none */
    bool is_terminal;   /* escape what could steer it */

    struct buffer line;
    /* The first and the last bytes taken, to recognise the log when it comes again. */
    struct buffer head;
    struct buffer recent;
    size_t taken;
    size_t position; /* in the present reading */
};

/* Takes the next bytes of the present reading, passing over those that an earlier one gave. False
 * if they differ from those: the log was replaced, and the next reading is printed in full. */
bool log_printer_write(struct log_printer *printer, const char *bytes, size_t length);

/* A new reading starts from the log's first byte. */
void log_printer_rewind(struct log_printer *printer);
/* The present reading has reached the end of the log. False if that came sooner than last time,
 * which also means that the log was replaced. */
bool log_printer_reach_end(struct log_printer *printer);

/* True if these bytes, from the end of the log, agree with the last ones taken. */
bool log_printer_ends_with(const struct log_printer *printer, const char *bytes, size_t length);

/* Prints an unfinished last line. */
void log_printer_flush(struct log_printer *printer);
/* Flushes first. */
void log_printer_release(struct log_printer *printer);
