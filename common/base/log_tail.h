/* The text of a kept tail: the last lines of a log, each after its timestamp and a space. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"

enum {
    LOG_TAIL_LINES = 200,
    LOG_TAIL_BYTES = 32 * 1024 /* not counting the timestamp of a line that was cut */
};

/* Adds the next bytes of the log, less any NULs, and drops what no longer fits in `limit`. */
void log_tail_append(struct buffer *tail, size_t limit, const char *bytes, size_t length);

struct log_tail_selection {
    int64_t lines; /* negative for all */
    int64_t since;
    bool timestamps;
};

/* Appends the selected lines of `tail` to `output`. */
void log_tail_select(const char *tail, struct log_tail_selection selection, struct buffer *output);
