#include "manager/api/submit.h"

#include "common/base/text.h"

static int read_dry_run(const char *value, bool *dry_run, struct error *error)
{
    if (!text_equal(value, "All"))
        return error_set(error, ERROR_BAD_REQUEST, "dryRun: \"%s\" is not supported; use \"All\"",
                         value);
    *dry_run = true;
    return 0;
}

static int read_options(const struct call *call, struct write_request *write, struct error *error)
{
    const char *dry_run = http_query(call->request, "dryRun");
    if (dry_run && read_dry_run(dry_run, &write->dry_run, error) < 0)
        return -1;
    const json_t *listed = write->verb == WRITE_DELETE ? tree_get(write->object, "dryRun") : NULL;
    if (listed && !json_is_array(listed) && !json_is_null(listed))
        return error_set(error, ERROR_BAD_REQUEST, "dryRun: must be a list, such as [\"All\"]");
    TREE_EACH_ITEM (item, listed)
        if (read_dry_run(tree_as_string(item), &write->dry_run, error) < 0)
            return -1;

    const char *validation = http_query(call->request, "fieldValidation");
    write->strict = text_equal(validation, "Strict");
    if (!text_is_empty(validation) && !write->strict && !text_equal(validation, "Warn") &&
        !text_equal(validation, "Ignore"))
        return error_set(error, ERROR_BAD_REQUEST,
                         "fieldValidation: \"%s\" is not Strict, Warn or Ignore", validation);
    return 0;
}

static void add_warnings(struct http_request *request, const json_t *sentences)
{
    TREE_EACH_ITEM (sentence, sentences)
        http_add_warning(request, tree_as_string(sentence));
}

json_t *submit_write(const struct call *call, enum write_verb verb, const char *name,
                     json_t *object, struct error *error)
{
    struct write_request write = {
        .verb = verb,
        .resource = call->resource,
        .namespace = call_namespace(call),
        .name = name,
        .object = object,
        .user = call->caller.subject,
        .token = call->caller.id,
    };
    if (read_options(call, &write, error) < 0)
        return NULL;
    SCOPED(findings_release) struct findings findings = {0};
    json_t *result = objects_write(call->api->objects, &write, &findings, error);
    /* A header for each of a collection's deletions would have no bound. */
    if (verb == WRITE_DELETE && !call->name)
        return result;
    add_warnings(call->request, findings.warnings);
    if (!write.strict && !text_equal(http_query(call->request, "fieldValidation"), "Ignore"))
        add_warnings(call->request, findings.unknown_fields);
    return result;
}

bool submit_is_remote(const struct call *call)
{
    return call->api->attach && !text_equal(call->resource->key, "events");
}

int submit_remotely(const struct call *call, const char *content_type, json_t *body,
                    struct error *error)
{
    struct attach_write write = {
        .resource = call->resource,
        .version = call->version,
        .namespace = call_namespace(call),
        .name = call->name,
        .content_type = content_type,
        .body = body,
        .user = call->caller.subject,
    };
    return attach_forward(call->api->attach, &write, call->request, error);
}
