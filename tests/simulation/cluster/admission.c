#include "tests/simulation/cluster/admission.h"

#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/document/patch.h"
#include "common/kube/selector.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/request.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

struct review {
    const char *object; /* as text, since the run may end before the answer comes */
    bool may_be_skipped;
    admission_callback *callback;
    void *context;
};

static bool applies(const json_t *webhook, const struct http_request *request, const char *plural,
                    const char *operation, const json_t *object)
{
    if ((tree_get(webhook, "matchConditions") && http_query(request, "fieldManager")) ||
        !selector_matches(tree_get(webhook, "namespaceSelector"), NULL) ||
        !selector_matches(tree_get(webhook, "objectSelector"),
                          tree_get(object, "metadata", "labels")))
        return false;
    TREE_EACH_ITEM (rule, tree_get(webhook, "rules"))
        if (tree_contains_string(tree_get(rule, "resources"), plural) &&
            tree_contains_string(tree_get(rule, "operations"), operation))
            return true;
    return false;
}

/* New reference. */
static json_t *apply_response(json_t *object, const json_t *response)
{
    if (!tree_get(response, "patch"))
        return json_incref(object);
    SCOPED(buffer_release) struct buffer text = {0};
    assert_true(crypto_base64_decode(tree_string(response, "patch"), &text));
    json_auto_t *operations = tree_parse_stored(text.bytes, text.length);
    struct error error;
    json_t *patched = patch_json(object, operations, &error);
    if (!patched)
        fail_msg("the webhook's patch does not apply: %s", error.message);
    return patched;
}

static void on_answer(void *context, int code, json_t *body)
{
    const struct review *review = context;
    const json_t *response = tree_get(body, "response");
    bool is_allowed = code == 200 ? tree_is_true(response, "allowed") : review->may_be_skipped;
    if (!is_allowed)
        account_note("the webhook gave %d: %s", code, tree_string(response, "status", "message"));
    json_auto_t *object = tree_parse_stored(review->object, strlen(review->object));
    json_auto_t *admitted = is_allowed ? apply_response(object, response) : NULL;
    review->callback(review->context, admitted);
}

static void call(const json_t *webhook, const char *plural, const json_t *before, json_t *object,
                 struct review *review)
{
    const char *version = tree_string(object, "apiVersion");
    json_auto_t *question = test_json(
        "{'apiVersion': 'admission.k8s.io/v1', 'kind': 'AdmissionReview', 'request': {"
        " 'uid': 'review', 'operation': '%s', 'name': '%s', 'namespace': '%s',"
        " 'resource': {'group': '%.*s', 'resource': '%s'},"
        " 'userInfo': {'username': 'someone'}}}",
        before ? "UPDATE" : "CREATE", storage_name_of(object),
        tree_string(object, "metadata", "namespace"), (int)strcspn(version, "/"), version, plural);
    tree_set(question, json_incref(object), "request", "object");
    tree_set(question, before ? json_deep_copy(before) : json_null(), "request", "oldObject");
    SCOPED_FREE char *text = tree_dump(object);
    review->object = world_text(text, strlen(text));
    review->may_be_skipped = text_equal(tree_string(webhook, "failurePolicy"), "Ignore");
    const char *url = tree_string(webhook, "clientConfig", "url");
    request_send((struct request){.url = url,
                                  .method = "POST",
                                  .path = strchr(url + strlen("https://"), '/'),
                                  .body = question,
                                  .context = review,
                                  .done = on_answer});
}

void admission_review(struct storage *storage, const struct http_request *request,
                      const char *plural, const json_t *before, json_t *object,
                      admission_callback *callback, void *context)
{
    MAP_EACH (json_t, configuration, storage_objects(storage, "mutatingwebhookconfigurations"))
        TREE_EACH_ITEM (webhook, tree_get(configuration, "webhooks")) {
            if (!applies(webhook, request, plural, before ? "UPDATE" : "CREATE", object))
                continue;
            struct review *review = world_allocate(sizeof *review);
            *review = (struct review){.callback = callback, .context = context};
            call(webhook, plural, before, object, review);
            return;
        }
    callback(context, object);
}
