/* Reads a trace from CSV. docs/what-if.md lists the columns. */
#pragma once

#include "manager/what_if/setup.h"
#include "manager/what_if/trace.h"

enum {
    TRACE_FILE_LIMIT = 256 * 1024 * 1024
};

struct trace_source {
    const char *name; /* what errors call it */
    const char *bytes;
    size_t length;
    char decimal_mark; /* as in sheet.h */
};

/* Appends its jobs. The setup must have the queues and priority classes that they name, and its
 * fleet tells which maker's GPUs they mean. */
int trace_read(struct trace *trace, const struct trace_source *source, const struct setup *setup,
               struct findings *findings, struct error *error);
