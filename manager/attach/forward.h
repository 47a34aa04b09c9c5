/* Passes writes to the built-in API on to the cluster. The reply waits until the watch has brought
 * the change back, so that a client reads what it wrote. */
#pragma once

#include "manager/http/server.h"
#include "manager/objects/objects.h"

struct authors;
struct forwarder;
struct sources;
struct upstream;

/* All must outlive the forwarder. */
struct forwarder_options {
    struct store *store;
    struct objects *objects;
    struct upstream *upstream;
    struct sources *sources;
    struct authors *authors;
};

struct forwarder *forwarder_create(const struct forwarder_options *options);
/* Answers the requests that it still holds. No transaction may be open. Accepts NULL. */
void forwarder_destroy(struct forwarder *forwarder);

struct attach_write {
    const struct resource *resource;
    const char *version;
    const char *namespace; /* "" for a cluster-wide kind */
    const char *name;      /* NULL for a creation */
    const char *content_type;
    json_t *body;     /* may be NULL; it is edited */
    const char *user; /* for the audit record */
};

/* See attach_forward(). */
int forwarder_start(struct forwarder *forwarder, const struct attach_write *write,
                    struct http_request *request, struct error *error);
/* The store has caught up with a change of this object. */
void forwarder_note_import(struct forwarder *forwarder, const struct resource *resource,
                           const char *namespace, const char *name);
