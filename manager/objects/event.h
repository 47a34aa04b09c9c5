/* The form of the Events that Ferry writes. */
#pragma once

#include "common/document/tree.h"

/* An Event dated now, with no UID. `type` is "Normal" or "Warning". New reference. */
json_t *event_make(const json_t *about, const char *name, const char *type, const char *reason,
                   const char *message);
