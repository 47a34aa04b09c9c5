/* Requests about jobs fail closed, so each webhook is scoped to jobs that are Ferry's or are meant
 * to be. Every default is spelt out, so that the stored configuration can be compared with this
 * one.
 *
 * An API server shows the submitter the URL of a webhook that fails closed. So those whose URL has
 * the secret fail open, and each is followed by a guard, which has none, always fails, and is
 * called only if the job lacks the proof of a review. The proof is a secret number in
 * metadata.generation. The API server sets that field itself once the mutating webhooks have run,
 * so the number is never stored or shown, even in a dry run. */
#include "manager/attach/registration.h"

#include <event2/http.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"

enum {
    TIMEOUT_SECONDS = 10,
    GUARD_TIMEOUT_SECONDS = 2,
    SERVICE_PORT = 443,
    /* 52 bits, which another webhook that reads numbers as doubles still keeps. */
    PROOF_DIGITS = 13
};

/* While the manager is down, this path is the only text of Ferry's that a submitter sees. */
#define GUARD_PATH "/webhook/ferry-manager-is-not-answering"

struct registration {
    char *url;
    char *service; /* in place of `url` */
    char *host;
    char *path;
    char *authority;
};

static int read_url(struct registration *registration, const char *url, struct error *error)
{
    struct evhttp_uri *parts = evhttp_uri_parse(url);
    bool valid = parts && text_equal(evhttp_uri_get_scheme(parts), "https") &&
                 !text_is_empty(evhttp_uri_get_host(parts)) && !evhttp_uri_get_query(parts) &&
                 !evhttp_uri_get_fragment(parts) && !evhttp_uri_get_userinfo(parts);
    if (valid) {
        const char *host = evhttp_uri_get_host(parts);
        registration->host =
            *host == '[' ? text_copy_part(host + 1, strlen(host) - 2) : text_copy(host);
        registration->url = text_copy_part(url, strlen(url) - text_ends_with(url, "/"));
    }
    if (parts)
        evhttp_uri_free(parts);
    return valid ? 0
                 : error_set(error, ERROR_INVALID,
                             "--webhook-url: \"%s\" is not of the form https://HOST[:PORT]", url);
}

static int read_address(struct registration *registration, const char *url, const char *service,
                        struct error *error)
{
    if (service && url)
        return error_set(error, ERROR_INVALID, "give --webhook-url or --webhook-service, not both");
    if (!service)
        return url ? read_url(registration, url, error) : 0;
    const char *slash = strchr(service, '/');
    if (!slash || slash == service || !slash[1] || strchr(slash + 1, '/'))
        return error_set(error, ERROR_INVALID,
                         "--webhook-service: \"%s\" is not of the form NAMESPACE/NAME", service);
    registration->service = text_copy(service);
    registration->host = text_format("%s.%.*s.svc", slash + 1, (int)(slash - service), service);
    return 0;
}

struct registration *registration_create(const char *url, const char *service, struct error *error)
{
    struct registration *registration = memory_allocate(sizeof *registration);
    if (read_address(registration, url, service, error) == 0)
        return registration;
    registration_destroy(registration);
    return NULL;
}

void registration_destroy(struct registration *registration)
{
    if (!registration)
        return;
    free(registration->url);
    free(registration->service);
    free(registration->host);
    free(registration->path);
    free(registration->authority);
    free(registration);
}

void registration_set_secret(struct registration *registration, const char *secret)
{
    free(registration->path);
    registration->path = text_format("/webhook/%s", secret);
}

void registration_set_fallback(struct registration *registration, const char *url)
{
    if (registration->url || registration->service)
        return;
    log_info("the cluster will call the webhook at %s; if it cannot, give --webhook-url", url);
    registration->url = text_copy(url);
}

void registration_set_authority(struct registration *registration, const char *authority)
{
    text_replace(&registration->authority, authority);
}

const char *registration_host(const struct registration *registration)
{
    return registration->host;
}

const char *registration_address(const struct registration *registration)
{
    return registration->service ? registration->host : registration->url;
}

/* A proxy in front may have kept a prefix. */
bool registration_is_path(const struct registration *registration, const char *path)
{
    size_t length = strlen(registration->path);
    return strlen(path) >= length &&
           CRYPTO_memcmp(path + strlen(path) - length, registration->path, length) == 0;
}

/* The path ends with the secret, which the proof does not give away. */
static int64_t proof_of(const char *path)
{
    const char *secret = strrchr(path, '/');
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(secret, strlen(secret), digest);
    digest[PROOF_DIGITS] = '\0';
    return strtoll(digest, NULL, 16);
}

json_t *registration_proof(const struct http_request *review)
{
    return json_pack("{ss ss sI}", "op", "add", "path", "/metadata/generation", "value",
                     (json_int_t)proof_of(http_path(review)));
}

bool registration_serve_guard(struct http_request *request)
{
    if (!text_ends_with(http_path(request), GUARD_PATH))
        return false;
    struct error error;
    error_record(&error, ERROR_UNAVAILABLE, "Ferry's manager could not review the job; try again");
    http_reply_error(request, &error);
    return true;
}

static json_t *client_config(const struct registration *registration, const char *path)
{
    json_t *config = json_object();
    const char *service = registration->service;
    if (service) {
        const char *slash = strchr(service, '/');
        tree_set(config,
                 json_pack("{ss% ss ss si}", "namespace", service, (size_t)(slash - service),
                           "name", slash + 1, "path", path, "port", SERVICE_PORT),
                 "service");
    } else {
        tree_set(config, json_sprintf("%s%s", registration->url, path), "url");
    }
    if (registration->authority) {
        SCOPED_FREE char *bundle =
            crypto_base64_encode(registration->authority, strlen(registration->authority));
        tree_set_string(config, bundle, "caBundle");
    }
    return config;
}

static bool is_job(const struct resource *resource)
{
    return resource->adapter;
}

static bool is_dispatchable(const struct resource *resource)
{
    return resource->adapter && upstream_holds(resource);
}

static bool is_configuration(const struct resource *resource)
{
    return !resource->adapter && (text_equal(resource->group, "ferry.dev") ||
                                  text_equal(resource->group, "kueue.x-k8s.io"));
}

enum writes {
    CREATES = 1,
    UPDATES = 2,
    ALL_WRITES = CREATES | UPDATES
};

static json_t *rules(const struct upstream *upstream,
                     bool (*covers)(const struct resource *resource), enum writes writes)
{
    json_t *list = json_array();
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (!covers(resource))
            continue;
        json_t *operations = json_array();
        if (writes & CREATES)
            json_array_append_new(operations, json_string("CREATE"));
        if (writes & UPDATES)
            json_array_append_new(operations, json_string("UPDATE"));
        if (text_equal(resource->kind, "WorkerCluster") || text_equal(resource->kind, "JobKind"))
            json_array_append_new(operations, json_string("DELETE"));
        json_array_append_new(list, json_pack("{so s[s] s[s] s[s] ss}", "operations", operations,
                                              "apiGroups", resource->group, "apiVersions",
                                              upstream_version(upstream, resource), "resources",
                                              resource->plural, "scope", "*"));
    }
    return list;
}

/* All but its name. Takes over the reference to `rule_list`. */
static json_t *new_webhook(const struct registration *registration, json_t *rule_list)
{
    return json_pack("{so so ss ss s{} s{} ss si s[s] ss}", "clientConfig",
                     client_config(registration, registration->path), "rules", rule_list,
                     "failurePolicy", "Ignore", "matchPolicy", "Equivalent", "namespaceSelector",
                     "objectSelector", "sideEffects", "None", "timeoutSeconds", TIMEOUT_SECONDS,
                     "admissionReviewVersions", "v1", "reinvocationPolicy", "Never");
}

static json_t *add_copy(json_t *webhooks, const json_t *webhook, const char *prefix,
                        const char *name)
{
    json_t *copy = json_deep_copy(webhook);
    tree_set(copy, json_sprintf("%s%s.ferry.dev", prefix, name), "name");
    json_array_append_new(webhooks, copy);
    return copy;
}

/* An error in an expression would quote it to the submitter, so this one can have none. A proof
 * counts for nothing on a new job that claims to be the probe, which no review has seen. */
static void require_no_proof(const struct registration *registration, json_t *webhook)
{
    if (!tree_get(webhook, "matchConditions"))
        tree_set(webhook, json_array(), "matchConditions");
    json_t *expression = json_sprintf(
        "!has(object.metadata.generation) || object.metadata.generation != %" PRId64 " || "
        "(request.operation == \"CREATE\" && has(object.metadata.labels) && "
        "\"" LABEL_PROBE "\" in object.metadata.labels)",
        proof_of(registration->path));
    json_array_append_new(tree_get(webhook, "matchConditions"),
                          json_pack("{ss so}", "name", "not-reviewed", "expression", expression));
}

/* For the requests that `webhook` selects. */
static void add_guard(const struct registration *registration, json_t *webhooks, const char *name,
                      const json_t *webhook)
{
    json_t *guard = add_copy(webhooks, webhook, "", name);
    require_no_proof(registration, guard);
    tree_set(guard, client_config(registration, GUARD_PATH), "clientConfig");
    tree_set_string(guard, "Fail", "failurePolicy");
    tree_set(guard, json_integer(GUARD_TIMEOUT_SECONDS), "timeoutSeconds");
}

/* The second try rides out a replica that died with the first. A job that is taken gains the label,
 * so the API server skips it and the guard without evaluating anything. */
static void add_for_unmarked(const struct registration *registration, json_t *webhooks,
                             const char *name, const json_t *webhook)
{
    add_copy(webhooks, webhook, "review.", name);
    require_no_proof(registration, add_copy(webhooks, webhook, "retry.", name));
    add_guard(registration, webhooks, name, webhook);
}

static void require_label(json_t *webhook, const char *key, bool present)
{
    json_t *selector = tree_get(webhook, "objectSelector");
    if (!tree_get(selector, "matchExpressions"))
        tree_set(selector, json_array(), "matchExpressions");
    json_array_append_new(
        tree_get(selector, "matchExpressions"),
        json_pack("{ss ss}", "key", key, "operator", present ? "Exists" : "DoesNotExist"));
}

/* Write-backs need no round trip, and the clean-up of a deleted job must not wait for Ferry. */
static json_t *exemptions(const struct upstream *upstream)
{
    json_auto_t *user = json_string(upstream_user(upstream));
    SCOPED_FREE char *literal = tree_dump(user);
    return json_pack(
        "[{ss so} {ss ss}]", "name", "not-a-write-back", "expression",
        json_sprintf("!(request.userInfo.username == %s && has(request.options.fieldManager) && "
                     "request.options.fieldManager == \"" UPSTREAM_FIELD_MANAGER "\")",
                     literal),
        "name", "not-being-deleted", "expression",
        "request.operation == \"CREATE\" || !has(oldObject.metadata.deletionTimestamp)");
}

/* A webhook with conditions adds about 7% to the API server's work on each write that it selects.
 * These select every write-back, and every new job, since the API server goes through the webhooks
 * again once one has changed it. So there is no second try, and a new job meets only the guard's.
 */
static void add_for_marked(const struct registration *registration, json_t *webhooks,
                           const struct upstream *upstream)
{
    json_auto_t *marked = new_webhook(registration, rules(upstream, is_dispatchable, CREATES));
    require_label(marked, LABEL_MANAGED, true);
    require_label(add_copy(webhooks, marked, "review.", "marked"), LABEL_PROBE, false);

    tree_set(marked, rules(upstream, is_dispatchable, UPDATES), "rules");
    tree_set(marked, exemptions(upstream), "matchConditions");
    add_copy(webhooks, marked, "review.", "edited");

    tree_set(marked, rules(upstream, is_dispatchable, ALL_WRITES), "rules");
    add_guard(registration, webhooks, "marked", marked);
}

json_t *registration_webhooks(const struct registration *registration,
                              const struct upstream *upstream)
{
    json_t *webhooks = json_array();
    add_for_marked(registration, webhooks, upstream);

    json_auto_t *queued = new_webhook(registration, rules(upstream, is_job, CREATES));
    require_label(queued, LABEL_MANAGED, false);
    require_label(queued, LABEL_QUEUE, true);
    add_for_unmarked(registration, webhooks, "queued", queued);

    json_auto_t *opted_in = new_webhook(registration, rules(upstream, is_dispatchable, CREATES));
    require_label(opted_in, LABEL_MANAGED, false);
    require_label(opted_in, LABEL_QUEUE, false);
    tree_set_string(opted_in, "true", "namespaceSelector", "matchLabels", LABEL_MANAGED);
    add_for_unmarked(registration, webhooks, "opted-in", opted_in);

    /* This one only checks and warns, and the import checks again, so it may be skipped. */
    json_auto_t *configuration =
        new_webhook(registration, rules(upstream, is_configuration, ALL_WRITES));
    add_copy(webhooks, configuration, "", "configuration");
    return webhooks;
}
