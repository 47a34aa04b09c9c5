/* Paths written as text, such as "spec.runPolicy.suspend". A NULL path leads nowhere. */
#pragma once

#include "common/document/tree.h"

/* Borrowed; NULL when missing. */
json_t *path_get(const json_t *root, const char *path);
/* As tree_set(). */
void path_set(json_t *root, const char *path, json_t *value);

/* The array that `object` has under `key`, made if it is missing. */
json_t *path_ensure_array(json_t *object, const char *key);
