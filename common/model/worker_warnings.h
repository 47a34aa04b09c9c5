/* The latest Warning Events that a worker cluster has about one attempt's objects. The list is
 * bounded, whatever is added to it. */
#pragma once

#include "common/document/tree.h"

enum {
    WORKER_WARNINGS_LIMIT = 32
};

/* The reason given to what the API server said as it accepted a mirror, which is in no Event. */
#define WORKER_WARNING_ACCEPTED "AcceptedWithWarning"

/* Texts are cut to fit. */
struct worker_warning {
    char kind[64], name[254]; /* of the object */
    char reason[64], message[1024];
    int64_t count;
    int64_t last_at; /* by the worker's clock */
};

/* Start from {0}. The oldest is first. */
struct worker_warnings {
    struct worker_warning *items;
    size_t count;
};

void worker_warnings_release(struct worker_warnings *warnings);
struct worker_warnings worker_warnings_copy(const struct worker_warnings *warnings);
bool worker_warnings_equal(const struct worker_warnings *left, const struct worker_warnings *right);

/* Replaces an older warning with the same object and reason. A full list drops the oldest of its
 * commonest reason, so that a thousand pods with one complaint hide no other. Returns whether the
 * list says something new, which a mere repeat does not. */
bool worker_warnings_add(struct worker_warnings *warnings, const struct worker_warning *warning);

/* One item of `warnings` in the agent protocol. New reference. */
json_t *worker_warning_encode(const struct worker_warning *warning);
/* As that whole member. A new reference, or NULL if there are none. */
json_t *worker_warnings_encode(const struct worker_warnings *warnings);
/* Adds those of such an array, which may be NULL. */
void worker_warnings_decode(struct worker_warnings *warnings, const json_t *encoded);
