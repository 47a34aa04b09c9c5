/* The agent's limit on open files. */
#pragma once

#include <stddef.h>

/* Raises the limit towards `wanted`, as far as is allowed, and returns what it then is. */
size_t open_files_raise(size_t wanted);
/* For a child before exec: puts back the limit that the agent was given, which jobs inherit. */
void open_files_restore(void);
