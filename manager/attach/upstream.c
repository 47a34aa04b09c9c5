#include "manager/attach/upstream.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"

struct upstream {
    struct kube_client *client;
    struct upstream_facts facts;
    bool is_foreign;
};

void upstream_facts_release(struct upstream_facts *facts)
{
    free(facts->identity);
    free(facts->user);
    map_destroy(facts->versions, free);
    *facts = (struct upstream_facts){0};
}

struct upstream *upstream_create(struct kube_client *client, struct upstream_facts *facts)
{
    struct upstream *upstream = memory_allocate(sizeof *upstream);
    *upstream = (struct upstream){client, .facts = *facts};
    *facts = (struct upstream_facts){0};
    return upstream;
}

void upstream_destroy(struct upstream *upstream)
{
    if (!upstream)
        return;
    kube_client_destroy(upstream->client);
    upstream_facts_release(&upstream->facts);
    free(upstream);
}

struct kube_client *upstream_client(const struct upstream *upstream)
{
    return upstream->client;
}

struct event_base *upstream_loop(const struct upstream *upstream)
{
    return kube_client_loop(upstream->client);
}

const char *upstream_identity(const struct upstream *upstream)
{
    return upstream->facts.identity;
}

const char *upstream_user(const struct upstream *upstream)
{
    return upstream->facts.user;
}

const char *upstream_version(const struct upstream *upstream, const struct resource *resource)
{
    const char *version = map_get(upstream->facts.versions, resource->key);
    return version ? version : resource->versions[0];
}

bool upstream_needs_definition(const struct upstream *upstream, const struct resource *resource)
{
    return map_get(upstream->facts.versions, resource->key) != NULL;
}

bool upstream_confirm_identity(struct upstream *upstream, const json_t *namespace)
{
    const char *identity = tree_string(namespace, "metadata", "uid");
    if (text_equal(identity, upstream->facts.identity))
        return true;
    if (!upstream->is_foreign)
        log_error("%s is now a different cluster (identity %s, not %s); nothing is taken from it, "
                  "and no job is placed or stopped, until the manager is restarted on its own",
                  kube_client_config(upstream->client)->server, identity, upstream->facts.identity);
    upstream->is_foreign = true;
    return false;
}

bool upstream_is_foreign(const struct upstream *upstream)
{
    return upstream->is_foreign;
}

bool upstream_holds(const struct resource *resource)
{
    if (resource->adapter)
        return adapter_has_managed_by(resource->adapter);
    return !text_equal(resource->key, "events");
}

bool upstream_is_optional(const struct resource *resource)
{
    return text_equal(resource->key, "configmaps") || text_equal(resource->key, "secrets");
}

bool upstream_can_do_without(const struct resource *resource)
{
    return resource && text_equal(resource->key, "reservations.ferry.dev");
}

void upstream_path(struct buffer *path, const struct resource *resource, const char *version,
                   const char *namespace, const char *name)
{
    SCOPED_FREE char *api_version =
        text_format("%s%s%s", resource->group, *resource->group ? "/" : "", version);
    kube_path(path, api_version, resource->plural, namespace, name);
}

char *upstream_key(const char *namespace, const char *name)
{
    return text_format("%s/%s", namespace, name);
}

int64_t upstream_revision_of(const json_t *object)
{
    int64_t version = 0;
    text_to_integer(tree_string(object, "metadata", "resourceVersion"), &version);
    return version;
}

void upstream_strip(const struct resource *resource, json_t *object)
{
    const char *const members[] = {"managedFields", "resourceVersion", "finalizers"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        tree_remove(object, "metadata", members[index]);
    if (resource->has_status)
        tree_remove(object, "status");
    /* CRDs without a conversion webhook pass either version's fields off as the other's, and the
     * oldest version is the one that accepts both. */
    for (const char *const *version = resource->versions; version[1]; version++)
        tree_set(object, json_sprintf("%s/%s", resource->group, version[1]), "apiVersion");
}
