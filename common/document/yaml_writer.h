/* Writes JSON trees as block YAML with sorted keys, which reads back as the same tree. */
#pragma once

#include "common/document/tree.h"

/* Appends one document, with no "---" before it and a line break after it. */
void yaml_append(struct buffer *buffer, const json_t *value);
/* The same, for the caller to free(). */
char *yaml_dump(const json_t *value);
