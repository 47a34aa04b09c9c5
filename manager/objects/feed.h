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
    const char *text; /* the object in its stored version, as compact JSON */
    size_t length;
    const char *old_labels; /* JSON, if this modification changed the labels; otherwise NULL */
    const char *old_text;   /* in its place for a derived kind: the whole object as it was */
};

/* The last durable revision. */
int64_t feed_revision(const struct feed *feed);
/* False if some change after `revision` has been dropped from the history. */
bool feed_reaches(const struct feed *feed, int64_t revision);
/* The first change after `revision`, in constant time, or NULL if the reader has caught up. The
 * feed must reach `revision`. Valid until control returns to the event loop. */
const struct change *feed_next(const struct feed *feed, int64_t revision);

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
void feed_discard_unpublished(struct feed *feed);
