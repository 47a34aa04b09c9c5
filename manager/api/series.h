/* One way to read either series of changes: that of stored objects, or that of Pods and Workloads.
 */
#pragma once

#include "manager/views/derived/derived.h"

/* One member is set. */
struct series {
    struct feed *stored;
    struct derived *derived;
};

/* A change as it is being looked at. Whatever takes work is done only when it is asked for. All
 * that it gives is valid until it is released, which must be before control returns to the event
 * loop. */
struct series_change {
    int64_t revision;
    int64_t mark; /* see filter_mark() */
    enum change_type type;
    const struct resource *resource; /* NULL for a revision that stands for no change */
    const char *namespace;
    const char *name;
    bool may_differ; /* a selector could tell the object from what it was before */

    /* The rest is private. */
    const struct feed *feed;
    const struct change *stored;
    const struct derived_change *derived;
    char *key;
    json_t *outline;
    json_t *old_outline;
    json_t *object;
};

/* As their namesakes in manager/objects/feed.h. */
int64_t series_revision(struct series series);
bool series_reaches(struct series series, int64_t revision);
/* False if the reader has caught up. */
bool series_next(struct series series, int64_t revision, struct series_change *change);
void series_change_release(struct series_change *change);

/* What orders the object within its namespace, as a walk does. */
const char *series_change_key(struct series_change *change);
/* For a label selector and for a field selector. With `before`, as they were before the change. */
const json_t *series_change_labels(struct series_change *change, bool before);
const json_t *series_change_fields(struct series_change *change, bool before);

/* Gives the object as text or as a tree, and NULL for the other. Returns 0 if nothing has changed
 * after all, and otherwise 1. */
int series_change_object(struct series_change *change, const char **text, size_t *length,
                         json_t **object, struct error *error);
