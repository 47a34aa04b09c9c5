/* Recent durable changes, in order, for watches. The history is bounded in bytes and is not kept
 * across a restart; a reader that is too far behind must list again. */
#pragma once

#include "manager/resources/resource.h"

struct feed;

enum {
    FEED_DEFAULT_BYTES = 8 * 1024 * 1024
};

enum change_type {
    CHANGE_ADDED,
    CHANGE_MODIFIED,
    CHANGE_DELETED
};

struct change {
    int64_t revision;
    enum change_type type;
    const struct resource *resource;
    const char *namespace;
    const char *name;
    /* The object in its stored version, as compact JSON. It is NULL where only a job's state has
     * changed, so a reader of jobs calls feed_text(). */
    const char *text;
    size_t length;
    int64_t id;             /* of the stored object */
    const char *overlay;    /* in place of `text`: what to lay over the job's manifest */
    const char *labels;     /* JSON, or NULL for none; see feed_labels() */
    const char *old_labels; /* JSON, if this modification changed the labels; otherwise NULL */
};

/* The last durable revision. */
int64_t feed_revision(const struct feed *feed);
/* False if some change after `revision` has been dropped from the history. */
bool feed_reaches(const struct feed *feed, int64_t revision);
/* The first change after `revision`, in constant time, or NULL if the reader has caught up. The
 * feed must reach `revision`. Valid until control returns to the event loop. */
const struct change *feed_next(const struct feed *feed, int64_t revision);

/* The whole object, valid until the next call. A job's manifest may have to be read for it, so ask
 * only for what is to be sent. */
const char *feed_text(const struct feed *feed, const struct change *change, size_t *length,
                      struct error *error);
/* The object's labels, parsed once for all readers and valid as the change is. NULL for none. */
const json_t *feed_labels(const struct change *change);

/* Calls back after each commit that added changes. The callback must not write objects. */
void feed_subscribe(struct feed *feed, void (*callback)(void *context), void *context);
void feed_unsubscribe(struct feed *feed, void *context);

/* For the write path. Changes are added with consecutive revisions, and readers see them once they
 * are published. */
struct feed *feed_create(int64_t revision);
void feed_destroy(struct feed *feed);
void feed_set_limit(struct feed *feed, size_t bytes);
/* Copies the change. */
void feed_add(struct feed *feed, const struct change *change);
void feed_publish(struct feed *feed);
void feed_publish_through(struct feed *feed, int64_t revision);
/* As feed_next(), but for a change that has not been published. */
const struct change *feed_next_unpublished(const struct feed *feed, int64_t revision);
/* Drops the unpublished changes that come after this revision. */
void feed_discard_after(struct feed *feed, int64_t revision);

/* How a feed that has overlays gets the manifests to go with them. It appends the stored object. */
typedef int feed_manifest_reader(void *context, int64_t id, struct buffer *text,
                                 struct error *error);
void feed_set_manifest_reader(struct feed *feed, feed_manifest_reader *read, void *context);
/* True if a change in the history relies on the store for this job's manifest. Before that manifest
 * is replaced or deleted, the feed must then be given the job's text to keep. */
bool feed_needs_manifest(const struct feed *feed, int64_t id);
void feed_keep_manifest(struct feed *feed, int64_t id, const char *text);
