#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/attach/state.h"

#define RESTART_DELAY (2 * CLOCK_SECOND)

/* Changes trickle in from an API server, and few would otherwise share a commit. */
#define COMMIT_PACE (CLOCK_SECOND / 20)

struct digest digest_of(const json_t *value)
{
    struct digest digest = {""};
    if (!value)
        return digest;
    SCOPED_FREE char *text = tree_dump_canonical(value);
    char whole[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(text, strlen(text), whole);
    text_store(digest.text, sizeof digest.text, whole);
    return digest;
}

bool digest_equal(struct digest left, struct digest right)
{
    return text_equal(left.text, right.text);
}

int64_t version_of(const json_t *object)
{
    int64_t version = 0;
    text_to_integer(tree_string(object, "metadata", "resourceVersion"), &version);
    return version;
}

bool attach_holds(const struct resource *resource)
{
    if (resource->adapter)
        return adapter_has_managed_by(resource->adapter);
    return !text_equal(resource->key, "events");
}

const char *attach_version(const struct attach *attach, const struct resource *resource)
{
    const char *version = json_string_value(tree_get(attach->versions, resource->key));
    return version ? version : resource->versions[0];
}

void attach_add_sources(struct attach *attach)
{
    MAP_EACH (struct source, source, attach->sources)
        if (resource_by_key(source->resource->key) != source->resource ||
            !attach_holds(source->resource))
            source_destroy(map_remove(attach->sources, source->resource->key));
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (attach_holds(resource) && !map_get(attach->sources, resource->key))
            map_put(attach->sources, resource->key, source_create(attach, resource));
    }
}

bool attach_is_ready(const struct attach *attach)
{
    MAP_EACH (struct source, source, attach->sources)
        if (!source->settled || probe_verdict(source->probe) == PROBE_PENDING)
            return false;
    return map_size(attach->sources) > 0;
}

void attach_update_gate(struct attach *attach)
{
    const char *why = attach->conflict;
    if (attach->foreign)
        why = "the attached cluster is not the one that this manager's data belongs to";
    else if (!why && !attach_is_ready(attach))
        why = "the manager is still reading the attached cluster";
    dispatch_set_gate(attach->dispatch, why);
}

static void drop_sources(struct attach *attach)
{
    map_destroy(attach->sources, source_destroy);
    attach->sources = map_create();
}

static void restart_sources(void *context)
{
    struct attach *attach = context;
    attach_add_sources(attach);
}

/* What was imported in the lost transaction will not be sent again unless it is listed again. */
static void follow_commit(void *context, const struct error *failure)
{
    struct attach *attach = context;
    if (!failure)
        return;
    drop_sources(attach);
    attach_update_gate(attach);
    timer_start(attach->restart, RESTART_DELAY);
}

static int read_webhook_url(struct attach *attach, const char *url, struct error *error)
{
    struct evhttp_uri *parts = evhttp_uri_parse(url);
    bool valid = parts && text_equal(evhttp_uri_get_scheme(parts), "https") &&
                 !text_is_empty(evhttp_uri_get_host(parts)) && !evhttp_uri_get_query(parts) &&
                 !evhttp_uri_get_fragment(parts) && !evhttp_uri_get_userinfo(parts);
    if (valid) {
        const char *host = evhttp_uri_get_host(parts);
        attach->webhook_host =
            *host == '[' ? text_copy_part(host + 1, strlen(host) - 2) : text_copy(host);
        attach->webhook_url = text_copy_part(url, strlen(url) - text_ends_with(url, "/"));
    }
    if (parts)
        evhttp_uri_free(parts);
    return valid ? 0
                 : error_set(error, ERROR_INVALID,
                             "--webhook-url: \"%s\" is not of the form https://HOST[:PORT]", url);
}

static int read_webhook_address(struct attach *attach, const struct attach_options *options,
                                struct error *error)
{
    const char *service = options->webhook_service;
    if (service && options->webhook_url)
        return error_set(error, ERROR_INVALID, "give --webhook-url or --webhook-service, not both");
    if (!service)
        return options->webhook_url ? read_webhook_url(attach, options->webhook_url, error) : 0;
    const char *slash = strchr(service, '/');
    if (!slash || slash == service || !slash[1] || strchr(slash + 1, '/'))
        return error_set(error, ERROR_INVALID,
                         "--webhook-service: \"%s\" is not of the form NAMESPACE/NAME", service);
    attach->webhook_service = text_copy(service);
    attach->webhook_host = text_format("%s.%.*s.svc", slash + 1, (int)(slash - service), service);
    return 0;
}

static int connect_to_cluster(struct attach *attach, const struct attach_options *options,
                              struct error *error)
{
    struct kubeconfig_options wanted = {.path = options->kubeconfig,
                                        .allow_insecure = options->allow_insecure};
    SCOPED(kubeconfig_release)
    struct kubeconfig *config = text_equal(options->kubeconfig, ATTACH_IN_CLUSTER)
                                    ? kubeconfig_in_cluster(error)
                                    : kubeconfig_load(&wanted, error);
    attach->client = config ? kube_client_create(attach->loop, config, error) : NULL;
    if (!attach->client)
        return error_wrap(error, "--attach");
    kube_client_drop_managed_fields(attach->client);
    return 0;
}

struct attach *attach_create(struct event_base *loop, struct chores *chores, struct store *store,
                             struct objects *objects, const struct attach_options *options,
                             struct error *error)
{
    struct attach *attach = memory_allocate(sizeof *attach);
    *attach = (struct attach){.loop = loop,
                              .chores = chores,
                              .store = store,
                              .objects = objects,
                              .versions = json_object(),
                              .authors = json_object(),
                              .sources = map_create(),
                              .restart = timer_new(loop, restart_sources, attach)};
    if (read_webhook_address(attach, options, error) == 0 &&
        connect_to_cluster(attach, options, error) == 0 && setup_cluster(attach, error) == 0)
        return attach;
    attach_destroy(attach);
    return NULL;
}

const char *attach_webhook_host(const struct attach *attach)
{
    return attach->webhook_host;
}

int attach_start(struct attach *attach, struct dispatch *dispatch, const char *url,
                 const char *authority, struct error *error)
{
    attach->dispatch = dispatch;
    store_set_pace(attach->store, COMMIT_PACE);
    attach->authority = text_copy(authority);
    if (!attach->webhook_url && !attach->webhook_service) {
        log_info("the cluster will call the webhook at %s; if it cannot, give --webhook-url", url);
        attach->webhook_url = text_copy(url);
    }
    attach->exporter = exporter_create(attach);
    attach_update_gate(attach);
    store_on_commit(attach->store, follow_commit, attach);
    return survey_start(attach, error);
}

void attach_set_authority(struct attach *attach, const char *authority)
{
    text_replace(&attach->authority, authority);
}

void attach_destroy(struct attach *attach)
{
    if (!attach)
        return;
    store_forget(attach->store, attach);
    forward_end_all(attach);
    survey_stop(attach);
    map_destroy(attach->sources, source_destroy);
    exporter_destroy(attach->exporter);
    timer_destroy(attach->restart);
    kube_client_destroy(attach->client);
    json_decref(attach->versions);
    json_decref(attach->authors);
    char *const strings[] = {attach->identity,        attach->user,         attach->webhook_url,
                             attach->webhook_service, attach->webhook_host, attach->webhook_path,
                             attach->authority,       attach->conflict};
    for (size_t index = 0; index < COUNT_OF(strings); index++)
        free(strings[index]);
    free(attach);
}
