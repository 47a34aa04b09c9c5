/* Finds out when a watch that goes on from an old position has reached the present. A watch does
 * not say so. But it brings changes in order, so one job of its kind is given an annotation, and
 * once that change has come, all earlier ones have. */
#pragma once

#include "manager/attach/import.h"
#include "manager/attach/term.h"

struct barrier;

/* All must outlive the barrier. */
struct barrier_options {
    struct upstream *upstream;
    const struct term *term;
    const struct resource *resource;
    const struct importer *importer;
    int64_t position; /* from which the watch goes on */

    void *context;
    /* Called once, and it may destroy the barrier. Unless it was passed, a list is needed. */
    void (*ended)(void *context, bool was_passed);
};

struct barrier *barrier_create(const struct barrier_options *options);
/* Accepts NULL. */
void barrier_destroy(struct barrier *barrier);

/* The watch has brought a change with this resourceVersion. Accepts NULL. */
void barrier_note_position(struct barrier *barrier, int64_t position);
