/* Who made a change on the attached cluster. A watch does not say, so the user in each of the
 * webhook's reviews, and of each forwarded write, is kept until the change arrives. */
#pragma once

#include <sys/queue.h>

#include "manager/objects/objects.h"

#define AUTHOR_UNKNOWN "(attached cluster)"

struct authors;

/* `own_user` is whom the cluster takes the manager for. It is borrowed. */
struct authors *authors_create(const char *own_user);
/* Accepts NULL. */
void authors_destroy(struct authors *authors);

/* Takes note of the `request` of an AdmissionReview that was allowed. */
void authors_note(struct authors *authors, const struct resource *resource, const json_t *request);

/* A write that the manager makes for a user. The caller owns it, and all that it points to. */
struct forwarded_write {
    const struct resource *resource;
    const char *namespace;
    const char *name;       /* NULL while a creation has not been answered */
    const json_t *metadata; /* of the body, which names what is being created */
    bool is_deletion;
    const char *user;
    LIST_ENTRY(forwarded_write) others;
};

/* Between these two, a change that matches the write counts as its user's. */
void authors_add_forwarded(struct authors *authors, struct forwarded_write *write);
void authors_remove_forwarded(struct forwarded_write *write);

/* The author of a write that is being imported, for the caller to free(). An update replaces the
 * upstream resourceVersion `replaced`. If several users tried the same change at once, the result
 * is "alice or bob". */
char *authors_find(struct authors *authors, const struct write_request *write, int64_t replaced);
