#include "tests/simulation/cluster/writes.h"

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/document/patch.h"
#include "tests/simulation/cluster/admission.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/world/account.h"
#include "tests/unit/support.h"

/* New reference. */
static json_t *make_failure(const struct target *target, int code, const char *reason,
                            const char *message)
{
    return json_pack("{ss ss ss si ss ss s{ss* ss}}", "apiVersion", "v1", "kind", "Status",
                     "status", "Failure", "code", code, "reason", reason, "message", message,
                     "details", "name", target->name, "kind", target->plural);
}

void writes_refuse(const struct target *target, int code, const char *reason, const char *message)
{
    json_auto_t *status = make_failure(target, code, reason, message);
    http_reply_json(target->request, code, status);
}

const json_t *writes_find(const struct target *target)
{
    const json_t *object = storage_get(target->storage, target->plural, target->name);
    if (!object)
        writes_refuse(target, 404, "NotFound", "not found");
    return object;
}

/* New reference, or NULL. */
static json_t *read_body(const struct target *target)
{
    size_t length = 0;
    const char *bytes = http_body(target->request, &length);
    return tree_parse_stored(bytes, length);
}

/* False once the request has been answered. */
static bool passes(const struct target *target, const json_t *before, const json_t *object)
{
    if (!object) {
        writes_refuse(target, 500, "InternalError", "failed calling webhook");
        return false;
    }
    json_auto_t *causes =
        text_equal(target->plural, "jobs") ? validation_check_job(before, object) : NULL;
    if (json_array_size(causes) == 0)
        return true;
    const json_t *first = json_array_get(causes, 0);
    account_note("%s is invalid: %s: %s", storage_name_of(object), tree_string(first, "field"),
                 tree_string(first, "message"));
    json_auto_t *status = make_failure(target, 422, "Invalid", tree_string(first, "message"));
    tree_set(status, TAKE(causes), "details", "causes");
    http_reply_json(target->request, 422, status);
    return false;
}

static void store(const struct target *target, int code, json_t *object)
{
    const json_t *stored = object;
    TREE_EACH_MEMBER (key, text, tree_get(object, "stringData")) {
        SCOPED_FREE char *encoded =
            crypto_base64_encode(json_string_value(text), json_string_length(text));
        tree_set_string(object, encoded, "data", key);
    }
    tree_remove(object, "stringData");
    storage_set_by_client(target->storage, true);
    if (!http_query(target->request, "dryRun"))
        stored = storage_put(target->storage, target->plural, json_incref(object));
    storage_set_by_client(target->storage, false);
    http_reply_json(target->request, code, stored);
}

static void fill_in_job(json_t *job)
{
    json_auto_t *defaults =
        test_json("{'parallelism': 1, 'completions': 1, 'backoffLimit': 6, 'suspend': false,"
                  " 'completionMode': 'NonIndexed', 'manualSelector': false,"
                  " 'podReplacementPolicy': 'TerminatingOrFailed'}");
    json_object_update_missing(tree_ensure(job, "spec"), defaults);
    tree_set(job, json_object(), "status");
}

static void finish_creation(void *context, json_t *object)
{
    const struct target *target = context;
    if (!passes(target, NULL, object))
        return;
    if (storage_get(target->storage, target->plural, storage_name_of(object))) {
        writes_refuse(target, 409, "AlreadyExists", "already exists");
        return;
    }
    if (text_equal(target->plural, "customresourcedefinitions"))
        tree_set(object, test_json("{'conditions': [{'type': 'Established', 'status': 'True'}]}"),
                 "status");
    store(target, 201, object);
}

void writes_create(struct target *target)
{
    json_auto_t *object = read_body(target);
    if (tree_get(object, "metadata", "resourceVersion")) {
        writes_refuse(target, 500, "InternalError", "resourceVersion should not be set");
        return;
    }
    tree_set_string(object, target->namespace, "metadata", "namespace");
    tree_remove(object, "status");
    if (text_equal(target->plural, "jobs"))
        fill_in_job(object);
    admission_review(target->storage, target->request, target->plural, NULL, object,
                     finish_creation, target);
}

/* An absent precondition holds. */
static bool meets(const json_t *object, const json_t *preconditions, const char *member)
{
    const json_t *wanted = tree_get(preconditions, member);
    return !wanted || tree_equal(wanted, tree_get(object, "metadata", member));
}

static void finish_update(void *context, json_t *object)
{
    struct target *target = context;
    const json_t *before = writes_find(target);
    if (!before)
        return;
    /* The object changed while a webhook was asked, so the server starts again. */
    if (object && before != target->base) {
        writes_update(target);
        return;
    }
    /* Whatever a webhook has made of it. */
    if (object)
        tree_set(object, json_deep_copy(tree_get(before, "metadata", "generation")), "metadata",
                 "generation");
    if (!meets(before, tree_get(object, "metadata"), "uid"))
        writes_refuse(target, 422, "Invalid", "metadata.uid: field is immutable");
    else if (!meets(before, tree_get(object, "metadata"), "resourceVersion"))
        writes_refuse(target, 409, "Conflict", "the object has been modified");
    else if (passes(target, before, object))
        store(target, 200, object);
}

/* A replacement need not repeat what the server has set, nor for some kinds name a version.
 * False if it lacks one that it needs. */
static bool complete_replacement(const struct target *target, const json_t *before, json_t *object)
{
    bool has_version = tree_get(object, "metadata", "resourceVersion");
    json_t *metadata = tree_ensure(object, "metadata");
    for (const char *const *member =
             TREE_PATH("uid", "resourceVersion", "namespace", "creationTimestamp", "generation");
         *member; member++)
        if (!tree_get(metadata, *member))
            tree_set(metadata, json_deep_copy(tree_get(before, "metadata", *member)), *member);
    return has_version || !text_equal(http_method(target->request), "PUT") ||
           text_equal(target->plural, "secrets") || text_equal(target->plural, "jobs");
}

/* Through the status of a built-in kind one can change annotations too, but not of a CRD's. */
static void keep_all_but_status(const struct target *target, const json_t *before, json_t *object)
{
    tree_set(object, json_deep_copy(tree_get(before, "spec")), "spec");
    tree_set(object, json_deep_copy(tree_get(before, "metadata", "labels")), "metadata", "labels");
    if (!text_equal(target->plural, "jobs"))
        tree_set(object, json_deep_copy(tree_get(before, "metadata", "annotations")), "metadata",
                 "annotations");
}

void writes_update(struct target *target)
{
    const json_t *before = writes_find(target);
    if (!before)
        return;
    target->base = before;
    json_auto_t *body = read_body(target);
    struct error error;
    json_auto_t *object = text_equal(http_method(target->request), "PUT") ? json_incref(body)
                          : json_is_array(body) ? patch_json(before, body, &error)
                                                : patch_merge(before, body);
    if (!object) {
        writes_refuse(target, 422, "Invalid", error.message);
    } else if (!complete_replacement(target, before, object)) {
        writes_refuse(target, 422, "Invalid",
                      "metadata.resourceVersion: must be specified for an update");
    } else if (target->is_status) {
        keep_all_but_status(target, before, object);
        finish_update(target, object);
    } else {
        tree_set(object, json_deep_copy(tree_get(before, "status")), "status");
        admission_review(target->storage, target->request, target->plural, before, object,
                         finish_update, target);
    }
}

void writes_delete(struct target *target)
{
    const json_t *object = writes_find(target);
    if (!object)
        return;
    json_auto_t *options = read_body(target);
    if (!text_equal(tree_string(options, "propagationPolicy"), "Background"))
        fail_msg("the model deletes only in the background: %s", http_path(target->request));
    const json_t *preconditions = tree_get(options, "preconditions");
    if (!meets(object, preconditions, "uid") || !meets(object, preconditions, "resourceVersion")) {
        writes_refuse(target, 409, "Conflict", "Precondition failed");
        return;
    }
    storage_set_by_client(target->storage, true);
    if (text_equal(target->plural, "pods"))
        pods_delete(target->storage, object,
                    tree_integer(options, PODS_OWN_GRACE, "gracePeriodSeconds"));
    else
        storage_remove(target->storage, target->plural, object);
    storage_set_by_client(target->storage, false);
    json_auto_t *success = test_json("{'apiVersion': 'v1', 'kind': 'Status', 'status': 'Success'}");
    http_reply_json(target->request, 200, success);
}
