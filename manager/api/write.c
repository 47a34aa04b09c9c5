/* Create, replace and patch. Each works out the whole new object and submits it. */
#include <string.h>

#include "adapters/served_pods.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/document/patch.h"
#include "manager/api/handlers.h"
#include "manager/api/submit.h"
#include "manager/views/details.h"

#define JSON_PATCH "application/json-patch+json"
#define MERGE_PATCH "application/merge-patch+json"
#define STRATEGIC_PATCH "application/strategic-merge-patch+json"
#define APPLY_PATCH "application/apply-patch+yaml"

enum {
    FIELD_MANAGER_SIZE = 129 /* Kubernetes' limit, and a NUL */
};

/* Fills the member in if it is missing. It is an error for it to be anything else. */
static int insist(json_t *parent, const char *key, const char *expected, struct error *error)
{
    const json_t *given = json_object_get(parent, key);
    if (!given || json_is_null(given) || text_equal(json_string_value(given), ""))
        tree_set_string(parent, expected, key);
    else if (!text_equal(json_string_value(given), expected)) {
        SCOPED_FREE char *shown = tree_dump(given);
        return error_set(error, ERROR_BAD_REQUEST,
                         "the %s of the object (%.256s) does not match the request's (\"%s\")", key,
                         shown, expected);
    }
    return 0;
}

/* Typed clients often leave the type out, since the path gives it. They also send back what was
 * added for them to read. */
static int settle_type(const struct call *call, json_t *object, struct error *error)
{
    if (!json_is_object(object))
        return error_set(error, ERROR_BAD_REQUEST, "the patch does not give an object");
    served_pods_drop_selector(call->resource->adapter, object);
    SCOPED_FREE char *api_version = call_api_version(call->group, call->version);
    if (insist(object, "apiVersion", api_version, error) < 0)
        return -1;
    return insist(object, "kind", call->resource->kind, error);
}

static int reply_with_forecast(const struct call *call, const json_t *job, struct error *error)
{
    json_auto_t *forecast = details_forecast(call->api->core->jobs, job, error);
    if (!forecast)
        return -1;
    call_reply(call, 200, forecast);
    return 0;
}

static int submit_and_reply(const struct call *call, enum write_verb verb, json_t *object,
                            struct error *error)
{
    json_auto_t *result = submit_write(call, verb, call->name, object, error);
    if (!result)
        return -1;
    if (!call->name && http_query_flag(call->request, "forecast"))
        return reply_with_forecast(call, result, error);
    resource_convert(call->resource, result, call->version);
    json_auto_t *served = served_pods_add_selector(call->resource->adapter, result);
    call_reply(call, verb == WRITE_CREATE ? 201 : 200, served);
    return 0;
}

int write_create(const struct call *call, struct error *error)
{
    bool forecast = http_query_flag(call->request, "forecast");
    if (forecast && (!call->resource->adapter || !http_query(call->request, "dryRun")))
        return error_set(error, ERROR_BAD_REQUEST, "forecast: needs a job, and dryRun=All");
    json_auto_t *object = call_read_object(call, error);
    if (!object || settle_type(call, object, error) < 0)
        return -1;
    if (submit_is_remote(call) && !forecast)
        return submit_remotely(call, "application/json", object, error);
    if (submit_and_reply(call, WRITE_CREATE, object, error) < 0) {
        /* The path has no name, and the Status should. */
        struct call named = *call;
        named.name = tree_string(object, "metadata", "name");
        call_reply_error(&named, error);
    }
    return 0;
}

/* `name` holds the text that the writer points to. */
static struct patch_writer writer_of(const struct call *call, char name[FIELD_MANAGER_SIZE])
{
    const char *given = http_query(call->request, "fieldManager");
    const char *program = http_header(call->request, "User-Agent");
    if (text_is_empty(given)) {
        text_store(name, FIELD_MANAGER_SIZE, program ? program : "");
        name[strcspn(name, "/")] = '\0';
    } else {
        text_store(name, FIELD_MANAGER_SIZE, given);
    }
    return (struct patch_writer){
        .manager = *name ? name : "unknown",
        .force = http_query_flag(call->request, "force"),
        .ignore_status = call->resource->has_status,
        .now = clock_now(),
    };
}

/* The stored object in the call's version. New reference. */
static json_t *fetch_live(const struct call *call, struct error *error)
{
    json_t *live = call_fetch(call, error);
    if (live)
        resource_convert(call->resource, live, call->version);
    return live;
}

static int update(const struct call *call, const json_t *live, json_t *object, struct error *error)
{
    if (settle_type(call, object, error) < 0)
        return -1;
    char name[FIELD_MANAGER_SIZE];
    struct patch_writer writer = writer_of(call, name);
    patch_record_update(live, object, &writer);
    return submit_and_reply(call, WRITE_UPDATE, object, error);
}

int write_replace(const struct call *call, struct error *error)
{
    json_auto_t *object = call_read_object(call, error);
    if (!object || settle_type(call, object, error) < 0)
        return -1;
    if (submit_is_remote(call))
        return submit_remotely(call, "application/json", object, error);
    json_auto_t *live = fetch_live(call, error);
    return live ? update(call, live, object, error) : -1;
}

static int apply(const struct call *call, struct error *error)
{
    if (text_is_empty(http_query(call->request, "fieldManager")))
        return error_set(error, ERROR_BAD_REQUEST, "fieldManager: is required for an apply patch");
    json_auto_t *applied = call_read_yaml(call, error);
    if (!applied || settle_type(call, applied, error) < 0)
        return -1;
    if (submit_is_remote(call))
        return submit_remotely(call, APPLY_PATCH, applied, error);
    json_auto_t *live = fetch_live(call, error);
    if (!live && error->kind != ERROR_NOT_FOUND)
        return -1;
    char name[FIELD_MANAGER_SIZE];
    struct patch_writer writer = writer_of(call, name);
    json_auto_t *object = patch_apply(live, applied, &writer, error);
    if (!object || settle_type(call, object, error) < 0)
        return -1;
    return submit_and_reply(call, live ? WRITE_UPDATE : WRITE_CREATE, object, error);
}

/* NULL if the request names none that is known. */
static const char *patch_type(const struct call *call)
{
    static const char *const types[] = {JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, APPLY_PATCH};
    for (size_t index = 0; index < COUNT_OF(types); index++)
        if (call_has_media_type(call, types[index]))
            return types[index];
    return NULL;
}

int write_patch(const struct call *call, struct error *error)
{
    const char *type = patch_type(call);
    if (!type)
        return error_set(error, ERROR_UNSUPPORTED_MEDIA,
                         "a patch's Content-Type must be %s, %s, %s or %s", JSON_PATCH, MERGE_PATCH,
                         STRATEGIC_PATCH, APPLY_PATCH);
    if (text_equal(type, APPLY_PATCH))
        return apply(call, error);
    json_auto_t *patch = call_read_json(call, error);
    if (!patch)
        return -1;
    /* The Python client labels a list of operations as a merge patch. */
    if (json_is_array(patch))
        type = JSON_PATCH;
    if (submit_is_remote(call))
        return submit_remotely(call, type, patch, error);
    json_auto_t *live = fetch_live(call, error);
    if (!live)
        return -1;
    json_auto_t *object = text_equal(type, JSON_PATCH)    ? patch_json(live, patch, error)
                          : text_equal(type, MERGE_PATCH) ? patch_merge(live, patch)
                                                          : patch_strategic(live, patch, error);
    return object ? update(call, live, object, error) : -1;
}
