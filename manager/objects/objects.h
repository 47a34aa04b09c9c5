/* Stored API objects, and the one path by which they change.
 *
 * Objects go in as any served version and come out in the stored one. `namespace` is "" for
 * cluster-wide kinds. Nothing read or written here may leave the process before
 * store_when_durable() says so; the feed carries only what is durable. */
#pragma once

#include "manager/objects/feed.h"
#include "manager/resources/resource.h"
#include "manager/store/store.h"

struct objects;

enum {
    OBJECTS_SIZE_LIMIT = 1536 * 1024
}; /* bytes of JSON, as in etcd */

/* Also makes the namespace "default" in a new store. */
struct objects *objects_create(struct store *store, struct error *error);
void objects_destroy(struct objects *objects);

/* How long what has ended is kept. The periods may be CLOCK_NEVER, which they are until set. */
struct retention {
    int64_t finished_jobs;
    int64_t events;
    size_t watch_bytes;
};

/* Applies to what is already stored, too. */
void objects_set_retention(struct objects *objects, const struct retention *retention);

struct feed *objects_feed(struct objects *objects);
/* The resourceVersion of the last write, which may not be durable yet. */
int64_t objects_revision(const struct objects *objects);

/* A new reference, or NULL with ERROR_NOT_FOUND and Kubernetes' wording. */
json_t *objects_get(struct objects *objects, const struct resource *resource, const char *namespace,
                    const char *name, struct error *error);

/* A NULL member does not narrow the scan. */
struct objects_query {
    const struct resource *resource; /* required */
    const char *namespace;
    const char *name;
    const char *subject;         /* Events only: involvedObject.name */
    const char *after_namespace; /* resume after this object; set both or neither */
    const char *after_name;
};

/* Valid during the visit only. */
struct objects_row {
    const char *namespace;
    const char *name;
    const char *text; /* the object, as compact JSON */
    size_t length;
};

/* Visits in order of namespace and name, until `visit` returns false. It must not write. */
int objects_scan(struct objects *objects, const struct objects_query *query,
                 bool (*visit)(void *context, const struct objects_row *row), void *context,
                 struct error *error);

enum write_verb {
    WRITE_CREATE,
    WRITE_UPDATE,
    WRITE_DELETE
};

struct write_request {
    enum write_verb verb;
    const struct resource *resource;
    const char *namespace;
    const char *name; /* may be NULL on creation: the object's name or generateName is used */
    /* The whole new object, which the write edits. Its uid and resourceVersion, if any, are
     * preconditions of an update. For a deletion: the DeleteOptions, or NULL. */
    json_t *object;
    /* For the audit record: NULL if the manager writes for itself, and the ID of any token. */
    const char *user;
    const char *token;
    bool dry_run;
    bool strict; /* an unknown field is ERROR_BAD_REQUEST */
    /* Set when the write repeats what an attached cluster has accepted: the object as it is there,
     * or for a deletion JSON null. The object keeps its identity, and its namespace need not be
     * stored. */
    const json_t *imported;
    /* For the creation of an imported job: an ID that no object has had, and that no revision will
     * reach. With 0, the object's ID is the revision that creates it. */
    int64_t id;
};

/* Validates and stores a write, and lets the hooks act on it in the same transaction. Returns
 * the object as it now stands, or last stood, as a new reference. A write that changes nothing
 * keeps the resourceVersion. A refused write changes nothing. */
json_t *objects_write(struct objects *objects, const struct write_request *request,
                      struct findings *findings, struct error *error);

/* Validates, fills in and checks an object as a write over `old` (NULL for a creation) would, but
 * takes both as they are given. A NULL `object` stands for a deletion. */
int objects_review(struct objects *objects, const struct resource *resource, json_t *object,
                   const json_t *old, struct findings *findings, struct error *error);
