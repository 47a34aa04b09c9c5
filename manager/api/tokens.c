/* Issuing, listing and revoking tokens. They are not stored objects, so discovery omits them. */
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "manager/api/handlers.h"
#include "manager/auth/admin.h"
#include "manager/auth/tokens.h"
#include "manager/store/audit_table.h"

#define DEFAULT_LIFETIME (90 * CLOCK_DAY)
#define LONGEST_LIFETIME (36500 * CLOCK_DAY)

struct revocation {
    struct http_request *request;
    struct token_row token;
};

static json_t *describe(const struct token_row *token)
{
    json_t *result = json_pack("{ss ss ss so ss}", "id", token->id, "name", token->subject, "role",
                               token->role, "namespaces", tokens_namespaces(token), "createdAt",
                               clock_format(token->created_at).text);
    if (token->expires_at != CLOCK_NEVER)
        tree_set_string(result, clock_format(token->expires_at).text, "expiresAt");
    return result;
}

static int record(const struct call *call, const char *verb, const struct token_row *token,
                  struct error *error)
{
    SCOPED_FREE char *detail = text_format("%s %s%s%s", token->role, token->subject,
                                           *token->namespaces ? " in " : "", token->namespaces);
    const struct audit_row row = {.user = call->caller.subject,
                                  .token = call->caller.id,
                                  .verb = verb,
                                  .resource = TOKENS_PLURAL "." FERRY_GROUP,
                                  .name = token->id,
                                  .detail = detail};
    return audit_table_add(call->api->store, &row, error);
}

static int refuse_trial(const struct call *call, struct error *error)
{
    if (!http_query(call->request, "dryRun"))
        return 0;
    return error_set(error, ERROR_BAD_REQUEST,
                     "dryRun: a token cannot be issued or revoked as a trial");
}

static int issue(const struct call *call, struct token_row *row, int code, struct error *error)
{
    SCOPED_FREE char *token = tokens_issue(call->api->store, row, error);
    if (!token || record(call, "create", row, error) < 0)
        return -1;
    json_auto_t *reply = describe(row);
    tree_set_string(reply, token, "token");
    http_add_header(call->request, "Cache-Control", "no-store");
    call_reply(call, code, reply);
    return 0;
}

static int check_members(const json_t *body, struct error *error)
{
    TREE_EACH_MEMBER (key, value, body) {
        bool is_list = text_equal(key, "namespaces");
        if (!is_list && !text_equal(key, "name") && !text_equal(key, "role") &&
            !text_equal(key, "expiresIn"))
            return error_field(error, key, "is unknown; use name, role, namespaces and expiresIn");
        if (is_list ? !json_is_array(value) : !json_is_string(value))
            return error_field(error, key, "must be a %s", is_list ? "list" : "string");
    }
    return 0;
}

static int read_owner(const struct call *call, const json_t *body, struct token_row *row,
                      struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_@+";
    const char *role = tree_string(body, "role");
    const char *name = tree_string(body, "name");
    if (!text_equal(role, ROLE_ADMIN) && !text_equal(role, ROLE_SUBMITTER) &&
        !text_equal(role, ROLE_VIEWER) && !text_equal(role, ROLE_AGENT))
        return error_field(error, "role", "must be admin, submitter, viewer or agent");
    if (!*name || name[strspn(name, allowed)] || strlen(name) > NAME_SUBDOMAIN_LIMIT)
        return error_field(error, "name", "must be 1 to %d letters, digits or any of . - _ @ +",
                           NAME_SUBDOMAIN_LIMIT);
    text_store(row->role, sizeof row->role, role);
    text_store(row->subject, sizeof row->subject, name);
    if (text_equal(role, ROLE_AGENT)) {
        json_auto_t *cluster =
            objects_get(call->api->objects, resource_by_key(WORKER_CLUSTER_KEY), "", name, error);
        return cluster ? 0 : -1;
    }
    if (text_equal(name, ADMIN_USER))
        return error_field(error, "name", "\"%s\" is kept for the token in " ADMIN_KUBECONFIG,
                           name);
    return 0;
}

static int read_namespaces(const json_t *names, struct token_row *row, struct error *error)
{
    bool needed = text_equal(row->role, ROLE_SUBMITTER);
    if (needed != (json_array_size(names) > 0))
        return error_field(error, "namespaces", "%s",
                           needed ? "a submitter needs at least one" : "apply only to a submitter");
    if (json_array_size(names) > TOKEN_NAMESPACE_LIMIT)
        return error_field(error, "namespaces", "may be at most %d", TOKEN_NAMESPACE_LIMIT);
    SCOPED(buffer_release) struct buffer list = {0};
    TREE_EACH_ITEM (name, names) {
        if (name_check(NAME_DNS_LABEL, tree_as_string(name), "namespaces", error) < 0)
            return -1;
        buffer_format(&list, "%s%s", list.length ? "," : "", tree_as_string(name));
    }
    text_store(row->namespaces, sizeof row->namespaces, buffer_text(&list));
    return 0;
}

/* An agent's token lasts unless told otherwise: its expiry would cut a whole cluster off. */
static int read_expiry(const char *given, struct token_row *row, struct error *error)
{
    row->expires_at = CLOCK_NEVER;
    if (given ? text_equal(given, "never") : text_equal(row->role, ROLE_AGENT))
        return 0;
    int64_t lifetime = DEFAULT_LIFETIME;
    if (given && (!clock_parse_duration(given, &lifetime) || lifetime < CLOCK_SECOND ||
                  lifetime > LONGEST_LIFETIME))
        return error_field(error, "expiresIn",
                           "must be a duration from 1s to 36500d, or \"never\", not \"%s\"", given);
    row->expires_at = clock_now() + lifetime;
    return 0;
}

static void warn_of_missing_namespaces(const struct call *call, const json_t *names)
{
    TREE_EACH_ITEM (name, names) {
        struct error absence;
        json_auto_t *found = objects_get(call->api->objects, resource_by_key("namespaces"), "",
                                         tree_as_string(name), &absence);
        if (!found)
            http_add_warning(call->request, absence.message);
    }
}

int token_create(const struct call *call, struct error *error)
{
    json_auto_t *body = call_read_object(call, error);
    struct token_row row = {0};
    if (!body || refuse_trial(call, error) < 0 || check_members(body, error) < 0 ||
        read_owner(call, body, &row, error) < 0 ||
        read_namespaces(tree_get(body, "namespaces"), &row, error) < 0 ||
        read_expiry(json_string_value(tree_get(body, "expiresIn")), &row, error) < 0)
        return -1;
    warn_of_missing_namespaces(call, tree_get(body, "namespaces"));
    return issue(call, &row, 201, error);
}

int token_create_for_cluster(const struct call *call, struct error *error)
{
    json_auto_t *cluster = call_fetch(call, error);
    if (!cluster || refuse_trial(call, error) < 0)
        return -1;
    struct token_row row = {.role = ROLE_AGENT, .expires_at = CLOCK_NEVER};
    text_store(row.subject, sizeof row.subject, call->name);
    if (http_query_flag(call->request, "revoke")) {
        if (token_table_delete(call->api->store, ROLE_AGENT, call->name, error) < 0 ||
            record(call, "deletecollection", &row, error) < 0)
            return -1;
        clusters_disconnect(call->api->core->clusters, call->name, "its token was revoked");
    }
    return issue(call, &row, 200, error);
}

static void add_description(void *items, const struct token_row *token)
{
    json_array_append_new(items, describe(token));
}

int token_list(const struct call *call, struct error *error)
{
    json_auto_t *list = json_pack("{s[]}", "items");
    if (token_table_scan(call->api->store, add_description, tree_get(list, "items"), error) < 0)
        return -1;
    call_reply(call, 200, list);
    return 0;
}

static void finish_revocation(void *context, const struct error *failure)
{
    SCOPED_FREE struct revocation *revocation = context;
    if (failure) {
        http_reply_error(revocation->request, failure);
        return;
    }
    http_end_leases(revocation->request, revocation->token.id);
    json_auto_t *reply = describe(&revocation->token);
    http_reply_json(revocation->request, 200, reply);
}

int token_revoke(const struct call *call, struct error *error)
{
    const struct api *api = call->api;
    struct token_row token;
    if (refuse_trial(call, error) < 0 ||
        token_table_take(api->store, call->name, &token, error) < 0 ||
        record(call, "delete", &token, error) < 0)
        return -1;
    call->api->revocations++;
    bool is_own = text_equal(token.role, ROLE_ADMIN) && text_equal(token.subject, ADMIN_USER);
    if (is_own && api->admin_hook.replace(api->admin_hook.context, error) < 0) {
        http_end_leases(call->request, token.id);
        return error_wrap(error, "replacing the admin's token; a restart will try again");
    }
    struct revocation *revocation = memory_allocate(sizeof *revocation);
    *revocation = (struct revocation){call->request, token};
    store_when_durable(api->store, finish_revocation, revocation);
    return 0;
}
