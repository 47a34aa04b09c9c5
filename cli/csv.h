/* CSV whose text a spreadsheet takes as text. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"

/* A quoted cell on standard output, and the comma after it. */
void csv_print_text(const char *text);
/* A cell alone, which is quoted unless it is a plain word. */
void csv_append_text(struct buffer *out, const char *text);
/* A time as seconds, with no more decimals than it needs. */
void csv_append_seconds(struct buffer *out, int64_t time);
