/* Writes one upstream object, or its deletion, to the store. Users own its metadata and spec there.
 * The status, `suspend` and Ferry's annotations are the store's, and go the other way.
 *
 * A function here fails only if the store does. An object that Ferry refuses draws a warning. */
#pragma once

#include "manager/attach/authors.h"
#include "manager/attach/warnings.h"
#include "manager/objects/owner.h"

struct jobs;

/* All is borrowed. */
struct intake {
    struct objects *objects;
    struct jobs *jobs;
    struct authors *authors;
    struct warnings *warnings;
};

/* What users own of an upstream or a stored object, so that the echo of a write-back is known for
 * no change. It shares most of itself with the object, and must not be edited. New reference. */
json_t *intake_content(const struct resource *resource, const json_t *object);

enum {
    /* The job is placed, so an edit of its spec waits. Offer the object again later. */
    INTAKE_HELD_BACK = 1
};

/* `stored` has the kind, and a NULL body if the store has nothing of that name. `replaced` is the
 * upstream resourceVersion before this one, or 0. Returns 0, INTAKE_HELD_BACK or -1. */
int intake_write(const struct intake *intake, const json_t *upstream, int64_t replaced,
                 const struct object *stored, struct error *error);
int intake_delete(const struct intake *intake, const struct object *stored, struct error *error);

/* True if a stored job is the object's controlling owner. */
bool intake_is_child(struct objects *objects, const json_t *object);
