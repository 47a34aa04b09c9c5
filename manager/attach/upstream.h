/* The attached cluster, which this folder calls upstream: the way to it, and what is known of it.
 */
#pragma once

#include "common/base/map.h"
#include "common/kube/kube_client.h"
#include "manager/resources/resource.h"

/* The field manager of write-backs, by which the webhook lets them pass. */
#define UPSTREAM_FIELD_MANAGER "ferry-dispatcher"

/* The UID of this namespace is the cluster's identity. */
#define UPSTREAM_IDENTITY_PATH "/api/v1/namespaces/kube-system"

struct upstream;

struct upstream_facts {
    char *identity;
    char *user; /* whom the cluster takes the manager for */
    /* By resource key, for the kinds whose CRDs the manager installs: the version that is served.
     */
    struct map *versions;
};

void upstream_facts_release(struct upstream_facts *facts);

/* Takes over the client, and all that `facts` holds. */
struct upstream *upstream_create(struct kube_client *client, struct upstream_facts *facts);
/* Accepts NULL. */
void upstream_destroy(struct upstream *upstream);

struct kube_client *upstream_client(const struct upstream *upstream);
struct event_base *upstream_loop(const struct upstream *upstream);
const char *upstream_identity(const struct upstream *upstream);
const char *upstream_user(const struct upstream *upstream);

/* The version in which the cluster serves a kind. */
const char *upstream_version(const struct upstream *upstream, const struct resource *resource);
/* True if the manager installs this kind's CRD. */
bool upstream_needs_definition(const struct upstream *upstream, const struct resource *resource);

/* Takes the object at UPSTREAM_IDENTITY_PATH. False if another cluster answers at the address,
 * which makes the upstream foreign until the manager is restarted. */
bool upstream_confirm_identity(struct upstream *upstream, const json_t *namespace);
bool upstream_is_foreign(const struct upstream *upstream);

/* True if objects of this kind live in the cluster. */
bool upstream_holds(const struct resource *resource);
/* True for a kind that the manager need not be allowed to read. */
bool upstream_is_optional(const struct resource *resource);
/* True for a kind that is newer than some release, so that its CRD or the right to it may be
 * missing. Accepts NULL. */
bool upstream_can_do_without(const struct resource *resource);

/* As kube_path(), for a kind in one of its versions. */
void upstream_path(struct buffer *path, const struct resource *resource, const char *version,
                   const char *namespace, const char *name);
/* Stands for an object among those of its kind. For the caller to free(). */
char *upstream_key(const char *namespace, const char *name);
/* An object's resourceVersion, or 0. */
int64_t upstream_revision_of(const json_t *object);
/* Removes from an upstream object what has no meaning in the store. */
void upstream_strip(const struct resource *resource, json_t *object);
