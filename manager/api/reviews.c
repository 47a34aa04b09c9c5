/* Questions that callers ask about themselves. Nothing is stored. */
#include "common/base/text.h"
#include "manager/api/cluster_user.h"
#include "manager/api/handlers.h"
#include "manager/auth/tokens.h"

struct access review_read_access(const json_t *spec)
{
    const json_t *resource = tree_get(spec, "resourceAttributes");
    const json_t *other = tree_get(spec, "nonResourceAttributes");
    return (struct access){
        .verb = tree_string(json_is_object(resource) ? resource : other, "verb"),
        .path = tree_string(other, "path"),
        .group = tree_string(resource, "group"),
        .resource = tree_string(resource, "resource"),
        .subresource = tree_string(resource, "subresource"),
        .namespace = tree_string(resource, "namespace"),
        .name = tree_string(resource, "name"),
    };
}

/* Takes over the reference to `review`. */
static void reply_with_verdict(const struct call *call, json_t *review, const struct error *refusal)
{
    json_auto_t *reply = review;
    if (refusal && refusal->kind != ERROR_FORBIDDEN) {
        call_reply_error(call, refusal);
        return;
    }
    tree_set_string(reply, REVIEW_ACCESS_GROUP "/v1", "apiVersion");
    tree_set_string(reply, "SelfSubjectAccessReview", "kind");
    tree_set(reply, json_pack("{sb}", "allowed", !refusal), "status");
    if (refusal)
        tree_set_string(reply, refusal->message, "status", "reason");
    call_reply(call, 201, reply);
}

int review_access(const struct call *call, struct error *error)
{
    json_auto_t *review = call_read_object(call, error);
    if (!review)
        return -1;
    const json_t *spec = tree_get(review, "spec");
    if (json_is_object(tree_get(spec, "resourceAttributes")) ==
        json_is_object(tree_get(spec, "nonResourceAttributes")))
        return error_field(error, "spec",
                           "needs exactly one of resourceAttributes and nonResourceAttributes");
    struct access access = review_read_access(spec);
    struct error refusal;
    if (call->cluster_user)
        cluster_user_check(call, &access, json_incref(review), reply_with_verdict);
    else if (access_check(&call->caller, &access, &refusal) < 0)
        reply_with_verdict(call, json_incref(review), &refusal);
    else
        reply_with_verdict(call, json_incref(review), NULL);
    return 0;
}

/* The rules are found by trying each verb, so they cannot differ from what is enforced. */
static void add_rule(json_t *rules, const struct token_row *caller, struct access access)
{
    static const char *const verbs[] = {"get",    "list",  "watch",  "create",
                                        "update", "patch", "delete", "deletecollection"};
    json_auto_t *allowed = json_array();
    for (size_t index = 0; index < COUNT_OF(verbs); index++) {
        struct error ignored;
        access.verb = verbs[index];
        if (access_check(caller, &access, &ignored) == 0)
            json_array_append_new(allowed, json_string(access.verb));
    }
    if (json_array_size(allowed) == 0)
        return;
    json_t *rule = json_pack("{sO s[s] s[s++]}", "verbs", allowed, "apiGroups", access.group,
                             "resources", access.resource, access.subresource ? "/" : "",
                             access.subresource ? access.subresource : "");
    if (access.name)
        tree_set(rule, json_pack("[s]", access.name), "resourceNames");
    json_array_append_new(rules, rule);
}

static json_t *resource_rules(const struct token_row *caller, const char *namespace)
{
    if (text_equal(caller->role, ROLE_ADMIN))
        return json_pack("[{s[s] s[s] s[s]}]", "verbs", "*", "apiGroups", "*", "resources", "*");
    json_t *rules = json_array();
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        struct access access = {
            .group = resource->group, .resource = resource->plural, .namespace = namespace};
        if (text_equal(resource->key, "namespaces") && tokens_cover(caller, namespace))
            access.name = namespace;
        add_rule(rules, caller, access);
        const char *const extras[] = {"details", "log"};
        for (size_t extra = 0; resource->adapter && extra < COUNT_OF(extras); extra++) {
            access.subresource = extras[extra];
            add_rule(rules, caller, access);
        }
    }
    const struct resource *derived;
    for (size_t index = 0; (derived = resource_derived_at(index)); index++) {
        struct access access = {
            .group = derived->group, .resource = derived->plural, .namespace = namespace};
        add_rule(rules, caller, access);
        access.subresource = "log";
        if (text_equal(derived->key, POD_KEY))
            add_rule(rules, caller, access);
    }
    return rules;
}

static json_t *path_rules(const struct token_row *caller)
{
    if (text_equal(caller->role, ROLE_ADMIN))
        return json_pack("[{s[s] s[s]}]", "verbs", "*", "nonResourceURLs", "*");
    return json_pack("[{s[s] s[ssssss s*]}]", "verbs", "get", "nonResourceURLs", "/api", "/api/*",
                     "/apis", "/apis/*", "/openapi/*", "/version",
                     text_equal(caller->role, ROLE_VIEWER) ? METRICS_PATH : NULL);
}

int review_rules(const struct call *call, struct error *error)
{
    json_auto_t *review = call_read_object(call, error);
    if (!review)
        return -1;
    const char *namespace = tree_string(review, "spec", "namespace");
    json_t *status = json_pack("{so so sb}", "resourceRules",
                               resource_rules(&call->caller, namespace), "nonResourceRules",
                               path_rules(&call->caller), "incomplete", call->cluster_user != NULL);
    if (call->cluster_user)
        tree_set_string(
            status, "your rights are those that you have on the attached cluster; list them there",
            "evaluationError");
    tree_set_string(review, REVIEW_ACCESS_GROUP "/v1", "apiVersion");
    tree_set_string(review, "SelfSubjectRulesReview", "kind");
    tree_set(review, status, "status");
    call_reply(call, 201, review);
    return 0;
}

static json_t *describe_caller(const struct token_row *caller)
{
    json_t *user = json_pack("{so ss s[s+ s]}", "username", tree_new_string(caller->subject), "uid",
                             caller->id, "groups", "ferry:", caller->role, "system:authenticated");
    if (*caller->namespaces)
        tree_set(user, tokens_namespaces(caller), "extra", "ferry.dev/namespaces");
    return user;
}

int review_self(const struct call *call, struct error *error)
{
    (void)error;
    json_t *user =
        call->cluster_user ? json_incref(call->cluster_user) : describe_caller(&call->caller);
    json_auto_t *review =
        json_pack("{ss ss s{} s{so}}", "apiVersion", REVIEW_SELF_GROUP "/v1", "kind",
                  "SelfSubjectReview", "metadata", "status", "userInfo", user);
    call_reply(call, 201, review);
    return 0;
}
