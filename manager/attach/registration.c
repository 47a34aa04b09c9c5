/* Which requests the API server sends to the webhook. Those about jobs fail closed, so each is
 * scoped to jobs that are Ferry's or are meant to be. Every default is spelt out, so that the
 * stored configuration can be compared with this one. */
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/attach/state.h"

enum {
    TIMEOUT_SECONDS = 10,
    SERVICE_PORT = 443
};

static json_t *client_config(const struct attach *attach)
{
    json_t *config = json_object();
    const char *service = attach->webhook_service;
    if (service) {
        const char *slash = strchr(service, '/');
        tree_set(config,
                 json_pack("{ss% ss ss si}", "namespace", service, (size_t)(slash - service),
                           "name", slash + 1, "path", attach->webhook_path, "port", SERVICE_PORT),
                 "service");
    } else {
        tree_set(config, json_sprintf("%s%s", attach->webhook_url, attach->webhook_path), "url");
    }
    if (attach->authority) {
        SCOPED_FREE char *bundle =
            crypto_base64_encode(attach->authority, strlen(attach->authority));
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
    return resource->adapter && attach_holds(resource);
}

static bool is_configuration(const struct resource *resource)
{
    return !resource->adapter && (text_equal(resource->group, "ferry.dev") ||
                                  text_equal(resource->group, "kueue.x-k8s.io"));
}

static json_t *rules(const struct attach *attach, bool (*covers)(const struct resource *resource),
                     bool updates)
{
    json_t *list = json_array();
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (!covers(resource))
            continue;
        json_t *operations = json_pack("[s]", "CREATE");
        if (updates)
            json_array_append_new(operations, json_string("UPDATE"));
        if (text_equal(resource->kind, "WorkerCluster") || text_equal(resource->kind, "JobKind"))
            json_array_append_new(operations, json_string("DELETE"));
        json_array_append_new(list, json_pack("{so s[s] s[s] s[s] ss}", "operations", operations,
                                              "apiGroups", resource->group, "apiVersions",
                                              attach_version(attach, resource), "resources",
                                              resource->plural, "scope", "*"));
    }
    return list;
}

/* Takes over the reference to `rule_list`. */
static json_t *add_webhook(const struct attach *attach, json_t *webhooks, const char *name,
                           json_t *rule_list)
{
    json_t *webhook =
        json_pack("{ss so so ss ss s{} s{} ss si s[s] ss}", "name", name, "clientConfig",
                  client_config(attach), "rules", rule_list, "failurePolicy", "Fail", "matchPolicy",
                  "Equivalent", "namespaceSelector", "objectSelector", "sideEffects", "None",
                  "timeoutSeconds", TIMEOUT_SECONDS, "admissionReviewVersions", "v1",
                  "reinvocationPolicy", "Never");
    json_array_append_new(webhooks, webhook);
    return webhook;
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
static json_t *update_conditions(const struct attach *attach)
{
    json_auto_t *user = json_string(attach->user);
    SCOPED_FREE char *literal = tree_dump(user);
    return json_pack(
        "[{ss so} {ss ss}]", "name", "not-a-write-back", "expression",
        json_sprintf("!(request.userInfo.username == %s && has(request.options.fieldManager) && "
                     "request.options.fieldManager == \"" ATTACH_FIELD_MANAGER "\")",
                     literal),
        "name", "not-being-deleted", "expression",
        "request.operation == \"CREATE\" || !has(oldObject.metadata.deletionTimestamp)");
}

json_t *registration_webhooks(const struct attach *attach)
{
    json_t *webhooks = json_array();

    json_t *marked =
        add_webhook(attach, webhooks, "marked.ferry.dev", rules(attach, is_dispatchable, true));
    require_label(marked, LABEL_MANAGED, true);
    tree_set(marked, update_conditions(attach), "matchConditions");

    json_t *queued =
        add_webhook(attach, webhooks, "queued.ferry.dev", rules(attach, is_job, false));
    require_label(queued, LABEL_MANAGED, false);
    require_label(queued, LABEL_QUEUE, true);

    json_t *opted_in =
        add_webhook(attach, webhooks, "opted-in.ferry.dev", rules(attach, is_dispatchable, false));
    require_label(opted_in, LABEL_MANAGED, false);
    require_label(opted_in, LABEL_QUEUE, false);
    tree_set_string(opted_in, "true", "namespaceSelector", "matchLabels", LABEL_MANAGED);

    /* This one only checks and warns, and the import checks again, so it may be skipped. */
    json_t *configuration = add_webhook(attach, webhooks, "configuration.ferry.dev",
                                        rules(attach, is_configuration, true));
    tree_set_string(configuration, "Ignore", "failurePolicy");
    return webhooks;
}
