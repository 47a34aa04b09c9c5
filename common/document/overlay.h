/* Edits and reads a JSON object as text, so that a large one is copied and never parsed. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"

/* Appends `base` with `overlay` applied as a merge patch, except that the overlay's top-level
 * member `whole` replaces the base's. Both texts are as tree_dump() gives them. False if either is
 * not, or if an object in the overlay has more than 16 members; `result` is then of no use. */
bool overlay_apply(const char *base, size_t base_length, const char *overlay, const char *whole,
                   struct buffer *result);

/* The text of a top-level member's value, which lies within `text`; or NULL. The key needs no
 * escapes. */
const char *overlay_find_member(const char *text, size_t length, const char *key,
                                size_t *value_length);
