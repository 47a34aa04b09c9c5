/* Questions that callers ask about themselves. Nothing is stored. */
#include "manager/api/handlers.h"
#include "manager/auth/access.h"

int review_access(const struct call *call, struct error *error)
{
    json_auto_t *review = call_read_object(call, error);
    if (!review)
        return -1;
    const json_t *resource = tree_get(review, "spec", "resourceAttributes");
    const json_t *other = tree_get(review, "spec", "nonResourceAttributes");
    if (json_is_object(resource) == json_is_object(other))
        return error_field(error, "spec",
                           "needs exactly one of resourceAttributes and nonResourceAttributes");
    struct access access = {
        .verb = tree_string(json_is_object(resource) ? resource : other, "verb"),
        .path = tree_string(other, "path"),
        .group = tree_string(resource, "group"),
        .resource = tree_string(resource, "resource"),
        .subresource = tree_string(resource, "subresource"),
        .namespace = tree_string(resource, "namespace"),
        .name = tree_string(resource, "name"),
    };
    struct error refusal;
    bool allowed = access_check(&call->caller, &access, &refusal) == 0;
    tree_set_string(review, REVIEW_ACCESS_GROUP "/v1", "apiVersion");
    tree_set_string(review, "SelfSubjectAccessReview", "kind");
    tree_set(review, json_pack("{sb}", "allowed", allowed), "status");
    if (!allowed)
        tree_set_string(review, refusal.message, "status", "reason");
    call_reply(call, 201, review);
    return 0;
}

int review_self(const struct call *call, struct error *error)
{
    (void)error;
    json_auto_t *review =
        json_pack("{ss ss s{} s{s{so s[s+ s]}}}", "apiVersion", REVIEW_SELF_GROUP "/v1", "kind",
                  "SelfSubjectReview", "metadata", "status", "userInfo", "username",
                  tree_new_string(call->caller.subject), "groups", "ferry:", call->caller.role,
                  "system:authenticated");
    call_reply(call, 201, review);
    return 0;
}
