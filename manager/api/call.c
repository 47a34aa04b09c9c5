#include "manager/api/call.h"

#include <string.h>
#include <strings.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/document/yaml_reader.h"
#include "manager/api/protobuf.h"
#include "manager/auth/tokens.h"
#include "manager/http/status.h"

struct held_reply {
    struct http_request *request;
    int code;
    char *text;
};

const char *call_namespace(const struct call *call)
{
    return call->namespace ? call->namespace : "";
}

json_t *call_visible_namespaces(const struct call *call)
{
    if (call->namespace)
        return json_pack("[s]", call->namespace);
    return text_equal(call->caller.role, ROLE_SUBMITTER) ? tokens_namespaces(&call->caller) : NULL;
}

char *call_api_version(const char *group, const char *version)
{
    return *group ? text_format("%s/%s", group, version) : text_copy(version);
}

int call_query_count(const struct call *call, const char *name, int64_t *value, struct error *error)
{
    const char *text = http_query(call->request, name);
    if (text_is_empty(text) || (text_to_integer(text, value) && *value >= 0))
        return 0;
    return error_set(error, ERROR_BAD_REQUEST, "%s: \"%s\" is not a whole number from 0 up", name,
                     text);
}

int call_query_page_size(const struct call *call, int64_t *size, struct error *error)
{
    enum {
        USUAL_PAGE = 50,
        LARGEST_PAGE = 500
    };
    int64_t asked = 0;
    if (call_query_count(call, "limit", &asked, error) < 0)
        return -1;
    *size = asked == 0 ? USUAL_PAGE : asked > LARGEST_PAGE ? LARGEST_PAGE : asked;
    return 0;
}

bool call_has_media_type(const struct call *call, const char *type)
{
    const char *given = http_header(call->request, "Content-Type");
    size_t length = strlen(type);
    return given && strcspn(given, "; \t") == length && strncasecmp(given, type, length) == 0;
}

static const char *read_body(const struct call *call, size_t *length, struct error *error)
{
    const char *bytes = http_body(call->request, length);
    if (*length <= CALL_BODY_LIMIT)
        return bytes;
    error_record(error, ERROR_TOO_LARGE, "the request body has %zu bytes; the limit is %d", *length,
                 CALL_BODY_LIMIT);
    return NULL;
}

json_t *call_read_json(const struct call *call, struct error *error)
{
    size_t length = 0;
    const char *bytes = read_body(call, &length, error);
    if (!bytes)
        return NULL;
    json_t *tree = tree_parse(bytes, length, error);
    if (!tree)
        error_record_context(error, "request body");
    return tree;
}

json_t *call_read_yaml(const struct call *call, struct error *error)
{
    size_t length = 0;
    const char *bytes = read_body(call, &length, error);
    return bytes ? yaml_read_one(bytes, length, "request body", error) : NULL;
}

static json_t *read_by_media_type(const struct call *call, struct error *error)
{
    const char *type = http_header(call->request, "Content-Type");
    if (text_is_empty(type) || call_has_media_type(call, "application/json"))
        return call_read_json(call, error);
    if (call_has_media_type(call, "application/yaml"))
        return call_read_yaml(call, error);
    if (call_has_media_type(call, PROTOBUF_MEDIA_TYPE)) {
        size_t length = 0;
        const char *bytes = read_body(call, &length, error);
        return bytes ? protobuf_decode(bytes, length, error) : NULL;
    }
    error_record(error, ERROR_UNSUPPORTED_MEDIA,
                 "Content-Type \"%s\" is not supported; use application/json or application/yaml",
                 type);
    return NULL;
}

json_t *call_read_object(const struct call *call, struct error *error)
{
    json_auto_t *tree = read_by_media_type(call, error);
    if (!tree || json_is_object(tree))
        return TAKE(tree);
    error_record(error, ERROR_BAD_REQUEST, "the request body must be an object");
    return NULL;
}

json_t *call_fetch(const struct call *call, struct error *error)
{
    if (call->resource->derived)
        return derived_get(call->api->derived, call->resource, call_namespace(call), call->name,
                           error);
    return objects_get(call->api->objects, call->resource, call_namespace(call), call->name, error);
}

static void send_held(void *context, const struct error *failure)
{
    struct held_reply *reply = context;
    if (failure)
        http_reply_error(reply->request, failure);
    else
        http_reply(reply->request, reply->code, "application/json", reply->text,
                   strlen(reply->text));
    free(reply->text);
    free(reply);
}

void call_reply_text(const struct call *call, int code, char *text)
{
    struct held_reply *reply = memory_allocate(sizeof *reply);
    *reply = (struct held_reply){call->request, code, text};
    store_when_durable(call->api->store, send_held, reply);
}

void call_reply(const struct call *call, int code, const json_t *body)
{
    struct buffer text = {0};
    tree_append(&text, body);
    buffer_append_text(&text, "\n");
    call_reply_text(call, code, buffer_take(&text));
}

/* Kubernetes names the kind for an invalid object, and the resource for any other failure. */
static void add_subject(const struct call *call, const struct error *error, json_t *status)
{
    bool invalid = error->kind == ERROR_INVALID;
    /* Given details, kubectl prints only the causes of a 422, and there may be none. */
    if (!call->resource || !call->name || (invalid && !*error->field))
        return;
    if (error->kind == ERROR_NOT_FOUND && text_starts_with(error->message, "namespaces \"") &&
        call->namespace) {
        tree_set_string(status, call->namespace, "details", "name");
        tree_set_string(status, "namespaces", "details", "kind");
        return;
    }
    tree_set_string(status, call->name, "details", "name");
    if (*call->group)
        tree_set_string(status, call->group, "details", "group");
    tree_set_string(status, invalid ? call->resource->kind : call->plural, "details", "kind");
}

void call_reply_error(const struct call *call, const struct error *error)
{
    if (error->kind == ERROR_INTERNAL)
        log_error("%s %s: %s", http_method(call->request), http_path(call->request),
                  error->message);
    if (error->kind == ERROR_UNAUTHORIZED || error->kind == ERROR_THROTTLED) {
        http_reply_error(call->request, error); /* these carry headers, and tell nothing stored */
        return;
    }
    json_auto_t *status = http_status(error);
    add_subject(call, error, status);
    call_reply(call, error_http_code(error->kind), status);
}
