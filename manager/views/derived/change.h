/* A change to a Pod or a Workload. It keeps what the object is built from, and builds it only for
 * whoever asks, so the pods of a gang share one template. */
#pragma once

#include "manager/objects/feed.h"

struct derived_change {
    int64_t revision;
    int64_t edit; /* see derived_mark_edits() */
    enum change_type type;
    const struct resource *resource; /* NULL for a revision that stands for no change */
    const char *namespace;
    const char *name;
};

/* The key of the object's row. The caller frees it. */
char *derived_change_key(const struct derived_change *change);
/* The object's labels and selectable fields, as a new reference. `before` asks for them as they
 * were before a modification. */
json_t *derived_change_outline(const struct derived_change *change, bool before);
/* The object as a new reference, or NULL if it turns out to be just as it was. */
json_t *derived_change_object(const struct derived_change *change);
