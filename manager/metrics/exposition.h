/* Prometheus's text format. */
#pragma once

#include "common/base/buffer.h"

/* Names and values in turn. */
#define EXPOSITION_LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `type` is "counter", "gauge" or "histogram". All of the family's samples must follow at once. */
void exposition_family(struct buffer *out, const char *name, const char *type, const char *help);

/* `labels` is NULL, or as from EXPOSITION_LABELS() and ending at the first NULL name. The values
 * may be any UTF-8 text. */
void exposition_sample(struct buffer *out, const char *name, const char *const *labels,
                       double value);
