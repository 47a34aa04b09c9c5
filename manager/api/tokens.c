/* Issuing, listing and revoking tokens. They are not stored objects, so discovery omits them. */
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "manager/api/handlers.h"
#include "manager/auth/admin.h"
#include "manager/auth/tokens.h"
#include "manager/store/audit_table.h"
#include "manager/store/keeper.h"

#define DEFAULT_LIFETIME (90 * CLOCK_DAY)
#define LONGEST_LIFETIME (36500 * CLOCK_DAY)

/* What one request has done to the tokens, until that is kept. */
struct token_change {
    struct call call;
    struct token_row issued; /* its digest is "" if none was */
    struct token_row *revoked;
    size_t revoked_count;
    int code;
    json_t *reply;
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

static struct token_change *begin_change(const struct call *call, int code)
{
    struct token_change *change = memory_allocate(sizeof *change);
    *change = (struct token_change){.call = *call, .code = code};
    return change;
}

static void release_change(struct token_change **change)
{
    if (!*change)
        return;
    json_decref((*change)->reply);
    free((*change)->revoked);
    free(*change);
}

static void note_revoked(struct token_change *change, const struct token_row *token)
{
    change->revoked = memory_resize(change->revoked, change->revoked_count + 1, sizeof *token);
    change->revoked[change->revoked_count++] = *token;
}

static bool has_cluster(const struct call *call, const char *name, struct error *error)
{
    json_auto_t *cluster =
        objects_get(call->api->objects, resource_by_key(WORKER_CLUSTER_KEY), "", name, error);
    return cluster != NULL;
}

/* The tokens of a cluster that has been deleted since stay revoked. */
static int reverse(const struct token_change *change, struct error *error)
{
    const struct call *call = &change->call;
    struct store *store = call->api->store;
    if (*change->issued.digest && (token_table_remove(store, change->issued.digest, error) < 0 ||
                                   record(call, "undo", &change->issued, error) < 0))
        return -1;
    for (size_t index = 0; index < change->revoked_count; index++) {
        const struct token_row *token = &change->revoked[index];
        if (text_equal(token->role, ROLE_AGENT) && !has_cluster(call, token->subject, error))
            continue;
        if (token_table_save(store, token, error) < 0 || record(call, "undo", token, error) < 0)
            return -1;
    }
    return 0;
}

static void undo_change(void *context)
{
    const struct token_change *change = context;
    struct error error;
    if (reverse(change, &error) < 0)
        store_abandon(change->call.api->store, &error);
}

static void answer(void *context, const struct error *failure)
{
    SCOPED(release_change) struct token_change *change = context;
    if (failure)
        http_reply_error(change->call.request, failure);
    else
        http_reply_json(change->call.request, change->code, change->reply);
}

/* Takes over `change`, unless it fails. */
static int issue(struct token_change **change, struct token_row *row, struct error *error)
{
    const struct call *call = &(*change)->call;
    struct store *store = call->api->store;
    SCOPED_FREE char *token = tokens_issue(store, row, error);
    if (!token || record(call, "create", row, error) < 0)
        return -1;
    (*change)->issued = *row;
    (*change)->reply = describe(row);
    tree_set_string((*change)->reply, token, "token");
    http_add_header(call->request, "Cache-Control", "no-store");
    keeper_await(store, &(struct keeper_wait){TAKE(*change), answer, .undo = undo_change});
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
    if (text_equal(role, ROLE_AGENT))
        return has_cluster(call, name, error) ? 0 : -1;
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
    SCOPED(release_change) struct token_change *change = begin_change(call, 201);
    return issue(&change, &row, error);
}

static void note_if_of_cluster(void *context, const struct token_row *token)
{
    struct token_change *change = context;
    if (text_equal(token->role, ROLE_AGENT) && text_equal(token->subject, change->call.name))
        note_revoked(change, token);
}

int token_create_for_cluster(const struct call *call, struct error *error)
{
    json_auto_t *cluster = call_fetch(call, error);
    if (!cluster || refuse_trial(call, error) < 0)
        return -1;
    struct token_row row = {.role = ROLE_AGENT, .expires_at = CLOCK_NEVER};
    text_store(row.subject, sizeof row.subject, call->name);
    SCOPED(release_change) struct token_change *change = begin_change(call, 200);
    if (http_query_flag(call->request, "revoke")) {
        if (token_table_scan(call->api->store, note_if_of_cluster, change, error) < 0 ||
            token_table_delete(call->api->store, ROLE_AGENT, call->name, error) < 0 ||
            record(call, "deletecollection", &row, error) < 0)
            return -1;
        clusters_disconnect(call->api->core->clusters, call->name, "its token was revoked");
    }
    return issue(&change, &row, error);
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

/* The revocation stands in any case, and if the new token is lost, the next leader makes another.
 */
static void answer_replacement(void *change, const struct error *failure)
{
    (void)failure;
    answer(change, NULL);
}

/* The admin's token is replaced only now, since its revocation could have been undone. */
static void finish_revocation(void *context, const struct error *failure)
{
    struct token_change *change = context;
    const struct api *api = change->call.api;
    const struct token_row *token = change->revoked;
    if (!failure)
        http_end_leases(change->call.request, token->id);
    struct error error;
    if (failure || !text_equal(token->role, ROLE_ADMIN) ||
        !text_equal(token->subject, ADMIN_USER)) {
        answer(change, failure);
    } else if (api->admin_hook.replace(api->admin_hook.context, &error) < 0) {
        error_wrap(&error, "replacing the admin's token; a restart will try again");
        answer(change, &error);
    } else {
        keeper_await(api->store, &(struct keeper_wait){change, .done = answer_replacement});
    }
}

int token_revoke(const struct call *call, struct error *error)
{
    struct store *store = call->api->store;
    struct token_row token;
    if (refuse_trial(call, error) < 0 || token_table_take(store, call->name, &token, error) < 0 ||
        record(call, "delete", &token, error) < 0)
        return -1;
    call->api->revocations++;
    struct token_change *change = begin_change(call, 200);
    note_revoked(change, &token);
    change->reply = describe(&token);
    keeper_await(store, &(struct keeper_wait){change, finish_revocation, .undo = undo_change});
    return 0;
}
