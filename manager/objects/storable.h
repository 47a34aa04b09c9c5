/* What no stored object may hold, whatever its kind and however it was put together. */
#pragma once

#include "common/document/tree.h"

/* `old` is what the object replaces, or NULL. A fault that `old` has too is let pass, so that such
 * an object can still be labelled or held, but its size as JSON is never. */
int storable_check(const json_t *object, const json_t *old, int size_limit, struct error *error);
