#include "manager/attach/webhook.h"

#include <string.h>

#include "adapters/operators.h"
#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/attach/job_facts.h"
#include "manager/attach/registration.h"

struct review {
    const struct webhook *webhook;
    const struct resource *resource;
    const json_t *request;
    const json_t *given;
    const json_t *old; /* NULL on creation */
    struct findings findings;
    json_t *patch;
};

/* A copy that can be validated: at this point the server has not named or dated a new object. */
static json_t *working_copy(const struct review *review, const json_t *object)
{
    json_t *copy = json_deep_copy(object);
    if (!*object_name(copy))
        tree_set(copy, json_sprintf("%.58sxxxxx", tree_string(copy, "metadata", "generateName")),
                 "metadata", "name");
    if (review->resource->namespaced)
        tree_set_string(copy, tree_string(review->request, "namespace"), "metadata", "namespace");
    if (!review->old)
        tree_set_string(copy, clock_format(clock_now()).text, "metadata", "creationTimestamp");
    upstream_strip(review->resource, copy);
    return copy;
}

static void add_step(struct buffer *pointer, const char *key)
{
    buffer_append_text(pointer, "/");
    for (; *key; key++)
        if (*key == '~' || *key == '/')
            buffer_append_text(pointer, *key == '~' ? "~0" : "~1");
        else
            buffer_append(pointer, key, 1);
}

/* The patch names only what differs. The rest was read as tree_parse_foreign() does, so it may not
 * be quite what the user wrote, and must not be sent back. */
static void patch_changes(json_t *patch, struct buffer *pointer, const char *key,
                          const json_t *before, json_t *after)
{
    if (tree_equal(before, after))
        return;
    size_t length = pointer->length;
    add_step(pointer, key);
    if (json_is_object(before) && json_is_object(after)) {
        TREE_EACH_MEMBER (name, value, before)
            patch_changes(patch, pointer, name, value, json_object_get(after, name));
        TREE_EACH_MEMBER (name, value, after)
            if (!json_object_get(before, name))
                patch_changes(patch, pointer, name, NULL, value);
    } else if (json_array_size(before) > 0 && json_array_size(before) == json_array_size(after)) {
        TREE_EACH_ITEM (item, after) {
            SCOPED_FREE char *index = text_format("%zu", item_index);
            patch_changes(patch, pointer, index, json_array_get(before, item_index), item);
        }
    } else {
        const char *operation = !after ? "remove" : before ? "replace" : "add";
        json_array_append_new(patch, json_pack("{ss ss sO*}", "op", operation, "path",
                                               buffer_text(pointer), "value", after));
    }
    buffer_truncate(pointer, length);
}

static void patch_job(struct review *review, json_t *job)
{
    /* These say more than is written back, and would go stale. */
    tree_remove(job, "metadata", "annotations", ANNOTATION_STATE);
    tree_remove(job, "metadata", "annotations", ANNOTATION_MESSAGE);
    SCOPED(buffer_release) struct buffer pointer = {0};
    patch_changes(review->patch, &pointer, "spec", tree_get(review->given, "spec"),
                  tree_get(job, "spec"));
    add_step(&pointer, "metadata");
    for (const char *const *key = TREE_PATH("labels", "annotations"); *key; key++) {
        const json_t *before = tree_get(review->given, "metadata", *key);
        json_t *after = tree_get(job, "metadata", *key);
        if (before || json_object_size(after) > 0)
            patch_changes(review->patch, &pointer, *key, before, after);
    }
}

/* The old object as the rules for jobs want it: with the state that the store has for it. */
static json_t *old_with_state(const struct review *review, struct error *error)
{
    json_auto_t *old = working_copy(review, review->old);
    SCOPED(object_release) struct object stored = {0};
    if (objects_find(review->webhook->objects, review->resource, object_namespace(old),
                     object_name(old), &stored, error) < 0)
        return NULL;
    bool same = text_equal(tree_string(stored.body, "metadata", "uid"),
                           tree_string(old, "metadata", "uid"));
    enum job_state state =
        stored.body && same ? job_facts_of(review->webhook->jobs, &stored).state : JOB_PENDING;
    tree_set_string(old, job_state_name(state), "metadata", "annotations", ANNOTATION_STATE);
    return TAKE(old);
}

static int check_takeable(const struct review *review, struct error *error)
{
    if (!upstream_holds(review->resource))
        return error_set(error, ERROR_FORBIDDEN,
                         "a %s has no managedBy field, so this cluster would run it as well as the "
                         "worker; remove the label " LABEL_QUEUE
                         " to run it here, or submit it to a "
                         "manager that is not attached",
                         review->resource->kind);
    const struct probe *probe = sources_probe(review->webhook->sources, review->resource);
    const struct adapter *adapter = review->resource->adapter;
    if (!review->old && probe_verdict(probe) == PROBE_DROPPED)
        return error_set(
            error, ERROR_FORBIDDEN,
            "this cluster drops %s from every %s, so it would run the job as well as the "
            "worker; it needs %s",
            operators_managed_by_path(adapter), review->resource->kind,
            operators_managed_by_needs(adapter));
    if (review->old && !tree_get(review->old, "metadata", "labels", LABEL_MANAGED))
        return error_field(
            error, "metadata.labels[" LABEL_MANAGED "]",
            "this job was created outside Ferry, and cannot be handed over; delete it "
            "and submit it again");
    const char *conflict = upstream_survey_conflict(review->webhook->survey);
    if (!review->old && conflict)
        return error_set(error, ERROR_CONFLICT, "%s", conflict);
    return 0;
}

static int review_job(struct review *review, struct error *error)
{
    json_auto_t *job = working_copy(review, review->given);
    if (!review->old && intake_is_child(review->webhook->objects, job)) {
        tree_remove(job, "metadata", "labels", LABEL_MANAGED);
        patch_job(review, job);
        return 0;
    }
    if (check_takeable(review, error) < 0)
        return -1;
    json_auto_t *old = review->old ? old_with_state(review, error) : NULL;
    if (review->old && !old)
        return -1;
    tree_set_string(job, "true", "metadata", "labels", LABEL_MANAGED);
    adapter_set_managed_by(review->resource->adapter, job, MANAGED_BY);
    if (objects_review(review->webhook->objects, review->resource, job, old, &review->findings,
                       error) < 0)
        return -1;
    if (!old && tickets_stamp(sources_tickets(review->webhook->sources), review->webhook->objects,
                              job, error) < 0)
        return -1;
    patch_job(review, job);
    return 0;
}

static int review_configuration(struct review *review, struct error *error)
{
    if (!json_is_object(review->given))
        return objects_review(review->webhook->objects, review->resource, NULL, review->old,
                              &review->findings, error);
    if (tree_get(review->given, "metadata", "deletionTimestamp"))
        return 0;
    json_auto_t *object = working_copy(review, review->given);
    json_auto_t *old = review->old ? working_copy(review, review->old) : NULL;
    struct error ignored;
    if (old && resource_admit(review->resource, old, NULL, NULL, &ignored) < 0)
        json_decref(TAKE(old));
    return objects_review(review->webhook->objects, review->resource, object, old,
                          &review->findings, error);
}

static int decide(struct review *review, struct error *error)
{
    const json_t *request = review->request;
    const json_t *old = tree_get(request, "oldObject");
    review->old = json_is_object(old) ? old : NULL;
    review->given = tree_get(request, "object");
    review->resource = resource_find(tree_string(request, "resource", "group"), NULL,
                                     tree_string(request, "resource", "resource"));
    if (!review->resource)
        return 0;
    if (!json_is_object(review->given) && (review->resource->adapter || !review->old))
        return error_set(error, ERROR_BAD_REQUEST, "the review has no object");
    return review->resource->adapter ? review_job(review, error)
                                     : review_configuration(review, error);
}

static json_t *respond(struct review *review, const struct http_request *request)
{
    struct error error;
    bool allowed = decide(review, &error) == 0;
    if (allowed)
        authors_note(review->webhook->authors, review->resource, review->request);
    if (allowed && (!review->resource || review->resource->adapter))
        json_array_append_new(review->patch, registration_proof(request));
    json_t *response = json_pack("{ss sb s[]}", "uid", tree_string(review->request, "uid"),
                                 "allowed", allowed, "warnings");
    json_array_extend(tree_get(response, "warnings"), review->findings.warnings);
    json_array_extend(tree_get(response, "warnings"), review->findings.unknown_fields);
    if (!allowed) {
        /* With 422, kubectl would print only a list of causes, which a webhook cannot give. */
        int code = error.kind == ERROR_INVALID ? 400 : error_http_code(error.kind);
        tree_set(response,
                 json_pack("{si so}", "code", code, "message", tree_new_string(error.message)),
                 "status");
    } else if (json_array_size(review->patch) > 0) {
        SCOPED_FREE char *text = tree_dump(review->patch);
        SCOPED_FREE char *encoded = crypto_base64_encode(text, strlen(text));
        tree_set_string(response, "JSONPatch", "patchType");
        tree_set_string(response, encoded, "patch");
    }
    return response;
}

void webhook_serve(const struct webhook *webhook, struct http_request *request)
{
    size_t length = 0;
    const char *bytes = http_body(request, &length);
    struct error error;
    json_auto_t *body = tree_parse_lean(bytes, length, &error);
    if (!body) {
        http_reply_error(request, &error);
        return;
    }
    json_auto_t *patch = json_array();
    struct review review = {
        .webhook = webhook, .request = tree_get(body, "request"), .patch = patch};
    json_auto_t *reply = json_pack("{ss ss so}", "apiVersion", "admission.k8s.io/v1", "kind",
                                   "AdmissionReview", "response", respond(&review, request));
    findings_release(&review.findings);
    http_reply_json(request, 200, reply);
}
