/* The machine's processes, as /proc shows them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Calls `visit` for each process but this one, until a call fails. */
int process_table_each(int (*visit)(void *context, pid_t id, struct error *error), void *context,
                       struct error *error);

/* Appends one of a process's files. That is nothing if the process has gone or is closed to us. A
 * failure is the caller's own lack of files or memory, and says nothing about the process. */
int process_table_read(pid_t id, const char *name, struct buffer *contents, struct error *error);
