/* Warning Events about upstream objects. They are posted one at a time and a few in a second, so
 * that a cluster with any number of objects to warn of is not flooded. */
#pragma once

#include "manager/attach/term.h"
#include "manager/attach/upstream.h"

struct warnings;

enum warning_reason {
    WARNING_INVALID,
    WARNING_CONTESTED,
    WARNING_NOT_DISPATCHED,
    WARNING_NOT_RECORDED,
    WARNING_REASON_COUNT
};

enum {
    WARNINGS_WAITING_LIMIT = 32 /* for each reason, so that none crowds out another */
};

struct warnings *warnings_create(struct upstream *upstream);
/* Accepts NULL. */
void warnings_destroy(struct warnings *warnings);

/* Warnings are posted only while this term holds the Lease. It is borrowed, and may be NULL. */
void warnings_set_term(struct warnings *warnings, const struct term *term);

/* False if the warning is dropped, because it was given lately or too many wait. One that is
 * dropped for lack of room may be added again. */
bool warnings_add(struct warnings *warnings, const json_t *object, enum warning_reason reason,
                  const char *message);
