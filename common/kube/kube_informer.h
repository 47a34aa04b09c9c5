/* Follows one collection: a paged list, then a watch, and another list whenever the watch cannot
 * resume. It retries for ever, with back-off. It keeps no objects, so its user can keep as little
 * of each as it needs. One turn of the loop passes on at most KUBE_RECORDS_PER_TURN of them. */
#pragma once

#include "common/kube/kube_client.h"

struct kube_informer;

enum kube_informer_state {
    KUBE_INFORMER_LISTING, /* no list has ended yet, or a new one is under way */
    KUBE_INFORMER_CURRENT, /* listed, and watching */
    KUBE_INFORMER_ABSENT,  /* the server does not serve the collection, for now */
    KUBE_INFORMER_FAILING, /* what the user holds may be out of date */
};

/* Everything is copied. Objects are borrowed, always have apiVersion and kind, and may be changed.
 * Only `item` is required among the callbacks, and any of them may destroy the informer. */
struct kube_informer_options {
    const char *path;   /* of the collection, from kube_path(), with any selectors as its query */
    bool metadata_only; /* objects then come as PartialObjectMetadata */
    /* A resourceVersion to watch from, with no list unless the server cannot do that; or NULL. */
    const char *resume_from;

    void *context;
    /* A list starts. One that fails part-way is followed by another list_begin, not by list_end. */
    void (*list_begin)(void *context);
    /* An object was listed, added or changed. */
    void (*item)(void *context, json_t *object);
    /* What was not given to `item` since list_begin no longer exists. */
    void (*list_end)(void *context);
    /* The object was deleted, or stopped matching the selectors. This is its last state. */
    void (*deleted)(void *context, json_t *object);
    /* The result of kube_informer_state() or kube_informer_failure() has changed. */
    void (*state_changed)(void *context);
    void *state_context; /* for state_changed, if that needs a context of its own */
};

/* The client must outlive the informer. */
struct kube_informer *kube_informer_create(struct kube_client *client,
                                           const struct kube_informer_options *options);
/* Accepts NULL. */
void kube_informer_destroy(struct kube_informer *informer);

/* Drops the list or watch that is under way, and starts another list after `delay` milliseconds.
 * The state becomes KUBE_INFORMER_LISTING, with no callback. */
void kube_informer_relist(struct kube_informer *informer, int64_t delay);

/* The resourceVersion up to which all has been passed on. NULL while a list is needed. */
const char *kube_informer_position(const struct kube_informer *informer);

enum kube_informer_state kube_informer_state(const struct kube_informer *informer);
/* Why it is KUBE_INFORMER_FAILING; otherwise NULL. */
const struct error *kube_informer_failure(const struct kube_informer *informer);
