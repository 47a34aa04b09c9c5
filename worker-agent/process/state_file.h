/* The JSON files in which the process backend keeps its state. Results are new references. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

/* A missing file is ERROR_NOT_FOUND, and a damaged one ERROR_BAD_REQUEST. */
json_t *state_file_read(const char *folder, const char *name, struct error *error);
/* Atomic and durable. */
int state_file_write(const char *folder, const char *name, const json_t *value,
                     struct error *error);

/* The names in a folder that do not start with a dot, as an array of strings. */
json_t *state_file_list(const char *folder, struct error *error);
