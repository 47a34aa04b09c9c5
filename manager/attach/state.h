/* Shared by the files of this folder. "Upstream" is the attached cluster. */
#pragma once

#include <sys/queue.h>

#include "common/base/map.h"
#include "common/kube/kube_informer.h"
#include "manager/attach/attach.h"
#include "manager/attach/probe.h"
#include "manager/objects/owner.h"

/* The field manager of write-backs, by which the webhook lets them pass. */
#define ATTACH_FIELD_MANAGER "ferry-dispatcher"

/* The UID of this namespace is the cluster's identity. */
#define ATTACH_IDENTITY_PATH "/api/v1/namespaces/kube-system"

enum {
    DIGEST_SIZE = 17
};

/* Stands for a JSON value, to tell whether it has changed. */
struct digest {
    char text[DIGEST_SIZE];
};

/* One object that exists upstream. */
struct link {
    struct source *source;
    char *namespace;
    char *name;
    char *uid;
    int64_t version;          /* the newest resourceVersion that has been imported */
    int64_t previous_version; /* the one before it */
    int64_t listed;           /* the source's list that last had it */
    struct digest content;    /* what users own of it, as last imported */

    /* What upstream has of the fields that Ferry writes, as of `shown_version`. */
    int64_t shown_version;
    struct digest shown_marks;
    struct digest shown_status;
    /* The last status written, and what the server made of it: it may drop or add fields. */
    struct digest sent_status;
    struct digest echoed_status;
    int overwrites; /* how often someone else has changed these fields */

    struct timer *timer;
    TAILQ_ENTRY(link) turn;
    bool queued;
    int lane;
    struct kube_call *call;
    struct digest sending; /* what the request in flight sets */
    int64_t settle_at;     /* monotonic: when a status that can wait is written; 0 if none waits */
    int64_t retry_at;      /* monotonic */
    int failures;
    json_t *events;     /* to be sent; may be NULL */
    int64_t events_at;  /* monotonic */
    int64_t explain_at; /* monotonic: when an Event says why it waits; CLOCK_NEVER once one has */
};

/* One kind that is watched. */
struct source {
    struct attach *attach;
    const struct resource *resource;
    const char *version;
    char *api_version;
    struct kube_informer *informer;
    struct probe *probe;   /* only for a job kind */
    bool drops_managed_by; /* by the probe's last verdict */
    struct map *links;     /* by link_key() */
    int64_t lists;         /* how many have begun */
    bool settled;          /* it has been listed, or cannot be */
    /* A list may be of another cluster at the same address, so nothing is deleted on its word until
     * the cluster's identity has been checked. */
    bool verifying;
    struct kube_call *verification;
    struct timer *verification_retry;
    json_t *replacements; /* by key: objects whose name the store has under another UID */
    json_t *warned;       /* UIDs of jobs that were told that Ferry will not take them */
};

struct attach {
    struct event_base *loop;
    struct chores *chores;
    struct store *store;
    struct objects *objects;
    struct dispatch *dispatch;
    struct kube_client *client;
    char *identity;
    char *user;       /* whom the cluster takes the manager for */
    json_t *versions; /* by resource key, where the cluster does not serve the stored version */

    char *webhook_url;
    char *webhook_service;
    char *webhook_host;
    char *webhook_path; /* holds a secret, since the API server sends no token */
    char *authority;
    struct survey *survey;
    char *conflict; /* why nothing may be placed, or NULL */
    bool foreign;   /* another cluster now answers at the address */

    struct map *sources; /* by resource key */
    struct timer *restart;
    struct exporter *exporter;
    LIST_HEAD(, forward) forwards;
    json_t *authors; /* see authors.h */
};

struct digest digest_of(const json_t *value);
bool digest_equal(struct digest left, struct digest right);
int64_t version_of(const json_t *object);

/* The version in which the cluster serves a kind. */
const char *attach_version(const struct attach *attach, const struct resource *resource);
/* Watches each kind in the resource table that is not watched yet, and no other. */
void attach_add_sources(struct attach *attach);
/* Lets the dispatcher place jobs, or stops it, as readiness and conflicts demand. */
void attach_update_gate(struct attach *attach);

/* link.c. The source's map holds the link, under its key. */
struct link *link_create(struct source *source, const char *key, const json_t *object);
/* Accepts NULL. */
void link_destroy(void *argument);
/* For the caller to free(). */
char *link_key(const char *namespace, const char *name);
/* NULL if there is none. */
struct link *link_find(struct attach *attach, const struct resource *resource,
                       const char *namespace, const char *name);
/* The object's path upstream. */
void link_path(const struct link *link, struct buffer *path);

/* setup.c */
int setup_cluster(struct attach *attach, struct error *error);

/* survey.c: looks for Kueue and keeps the webhook registered, now and from then on. */
int survey_start(struct attach *attach, struct error *error);
/* Has the next round start now, because the kinds may have changed. */
void survey_hasten(struct attach *attach);
/* Why the last round failed, or NULL. */
const struct error *survey_failure(const struct attach *attach);
void survey_stop(struct attach *attach);

/* registration.c: the `webhooks` of Ferry's MutatingWebhookConfiguration. New reference. */
json_t *registration_webhooks(const struct attach *attach);

/* source.c */
struct source *source_create(struct attach *attach, const struct resource *resource);
void source_destroy(void *argument);

/* import.c. Each returns -1 only if the store fails, which makes everything be listed again. */
int import_object(struct source *source, json_t *object, struct error *error);
/* Deletes the stored object if it has this UID, or any if that is NULL. */
int import_deletion(struct source *source, const char *namespace, const char *name, const char *uid,
                    struct error *error);
/* True if a job that Ferry holds is the object's controlling owner. */
bool import_is_child(struct attach *attach, const json_t *object);
/* Removes what has no meaning in the store. */
void import_strip(const struct resource *resource, json_t *object);
/* Kinds that the manager need not be allowed to read, and the labels that those must have. */
bool import_is_optional(const struct resource *resource);
const char *import_selector(const struct resource *resource);

/* export.c */
struct exporter *exporter_create(struct attach *attach);
void exporter_destroy(struct exporter *exporter);
/* Takes note of what upstream shows of Ferry's fields, and writes them again if need be. */
void export_observe(struct link *link, const json_t *object);
/* Gives each of the source's links a turn, because what they should show has changed. */
void export_review(struct source *source);
/* Drops what is queued or in flight for a link that is going away. */
void export_cancel(struct link *link);

/* forward.c */
void forward_check_waiting(struct attach *attach);
void forward_end_all(struct attach *attach);
/* Adds to the set `users` those whose forwarded writes the imported one may be. */
void forward_add_authors(const struct attach *attach, const struct write_request *write,
                         json_t *users);
