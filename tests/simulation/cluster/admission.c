#include "tests/simulation/cluster/admission.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/document/patch.h"
#include "common/kube/selector.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/request.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

/* A write on its way through the webhooks. */
struct review {
    const json_t *webhooks;
    size_t next;
    const struct http_request *request;
    const char *plural;
    const json_t *before;
    const char *object; /* as text, since the run may end before the answer comes */
    bool may_be_skipped;
    admission_callback *callback;
    void *context;
};

static bool holds(const char *expression, const struct review *review, const json_t *object)
{
    const char *const unequal = "object.metadata.generation != ";
    if (strstr(expression, "fieldManager"))
        return !http_query(review->request, "fieldManager");
    if (strstr(expression, "deletionTimestamp"))
        return !storage_is_deleting(review->before);
    const char *found = strstr(expression, unequal);
    if (!found) {
        fail_msg("the model cannot read the condition %s", expression);
        return false;
    }
    return tree_integer(object, 0, "metadata", "generation") !=
               strtoll(found + strlen(unequal), NULL, 10) ||
           (strstr(expression, "ferry.dev/probe") &&
            tree_get(object, "metadata", "labels", "ferry.dev/probe"));
}

static bool applies(const json_t *webhook, const struct review *review, const json_t *object)
{
    if (!selector_matches(tree_get(webhook, "namespaceSelector"), NULL) ||
        !selector_matches(tree_get(webhook, "objectSelector"),
                          tree_get(object, "metadata", "labels")))
        return false;
    TREE_EACH_ITEM (condition, tree_get(webhook, "matchConditions"))
        if (!holds(tree_string(condition, "expression"), review, object))
            return false;
    TREE_EACH_ITEM (rule, tree_get(webhook, "rules"))
        if (tree_contains_string(tree_get(rule, "resources"), review->plural) &&
            tree_contains_string(tree_get(rule, "operations"),
                                 review->before ? "UPDATE" : "CREATE"))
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

static void go_on(struct review *review, json_t *object);

static void on_answer(void *context, int code, json_t *body)
{
    struct review *review = context;
    const json_t *response = tree_get(body, "response");
    bool is_allowed = code == 200 ? tree_is_true(response, "allowed") : review->may_be_skipped;
    if (!is_allowed)
        account_note("the webhook gave %d: %s", code, tree_string(response, "status", "message"));
    json_auto_t *object = tree_parse_stored(review->object, strlen(review->object));
    json_auto_t *admitted = is_allowed ? apply_response(object, response) : NULL;
    if (admitted)
        go_on(review, admitted);
    else
        review->callback(review->context, NULL);
}

static void call(const json_t *webhook, struct review *review, json_t *object)
{
    const json_t *before = review->before;
    const char *version = tree_string(object, "apiVersion");
    json_auto_t *question =
        test_json("{'apiVersion': 'admission.k8s.io/v1', 'kind': 'AdmissionReview', 'request': {"
                  " 'uid': 'review', 'operation': '%s', 'name': '%s', 'namespace': '%s',"
                  " 'resource': {'group': '%.*s', 'resource': '%s'},"
                  " 'userInfo': {'username': 'someone'}}}",
                  before ? "UPDATE" : "CREATE", storage_name_of(object),
                  tree_string(object, "metadata", "namespace"), (int)strcspn(version, "/"), version,
                  review->plural);
    tree_set(question, json_incref(object), "request", "object");
    tree_set(question, before ? json_deep_copy(before) : json_null(), "request", "oldObject");
    SCOPED_FREE char *text = tree_dump(object);
    review->object = world_text(text, strlen(text));
    review->may_be_skipped = text_equal(tree_string(webhook, "failurePolicy"), "Ignore");
    const char *url = tree_string(webhook, "clientConfig", "url");
    request_send(
        (struct request){.url = url,
                         .method = "POST",
                         .path = strchr(url + strlen("https://"), '/'),
                         .body = question,
                         .timeout = tree_integer(webhook, 10, "timeoutSeconds") * CLOCK_SECOND,
                         .context = review,
                         .done = on_answer});
}

static void go_on(struct review *review, json_t *object)
{
    while (review->next < json_array_size(review->webhooks)) {
        const json_t *webhook = json_array_get(review->webhooks, review->next++);
        if (applies(webhook, review, object)) {
            call(webhook, review, object);
            return;
        }
    }
    review->callback(review->context, object);
}

void admission_review(struct storage *storage, const struct http_request *request,
                      const char *plural, const json_t *before, json_t *object,
                      admission_callback *callback, void *context)
{
    struct review *review = world_allocate(sizeof *review);
    *review = (struct review){.request = request,
                              .plural = plural,
                              .before = before,
                              .callback = callback,
                              .context = context};
    MAP_EACH (json_t, configuration, storage_objects(storage, "mutatingwebhookconfigurations"))
        review->webhooks = tree_get(configuration, "webhooks");
    go_on(review, object);
}
