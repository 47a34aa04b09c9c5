#include "worker-agent/kubernetes/claims.h"

#include "common/marks.h"

bool claims_are_made(const struct claims *claims)
{
    return json_array_size(claims->list) == 0;
}

struct kube_request claims_next(const struct claims *claims, struct buffer *path)
{
    const json_t *claim = json_array_get(claims->list, 0);
    kube_path(path, "v1", "persistentvolumeclaims", tree_string(claim, "metadata", "namespace"),
              claims->taken ? tree_string(claim, "metadata", "name") : NULL);
    return (struct kube_request){.method = claims->taken ? "GET" : "POST",
                                 .path = path->bytes,
                                 .body = claims->taken ? NULL : claim};
}

/* A job that retains its claim may take up one that is there, unless that will go with another. */
static enum copier_outcome compare(const json_t *wanted, const json_t *found, struct error *error)
{
    if (tree_get(found, "deletionTimestamp")) {
        error_record(error, ERROR_CONFLICT, "an earlier one is being deleted");
        return COPIER_RETRY;
    }
    bool is_own = tree_equal(tree_get(found, "labels", LABEL_ORIGIN_UID),
                             tree_get(wanted, "labels", LABEL_ORIGIN_UID));
    bool is_free = !tree_get(found, "labels", LABEL_GOES_WITH_JOB) &&
                   json_array_size(tree_get(found, "ownerReferences")) == 0;
    if (is_own || (is_free && !tree_get(wanted, "labels", LABEL_GOES_WITH_JOB)))
        return COPIER_GO_ON;
    error_record(error, ERROR_CONFLICT, "%s",
                 is_free ? "it exists already; to use it, set retentionPolicy.whenDeleted to Retain"
                         : "it exists already, and belongs to another job");
    return COPIER_REFUSED;
}

enum copier_outcome claims_answered(struct claims *claims, const struct kube_reply *reply,
                                    const struct error *failure, struct error *error)
{
    const json_t *wanted = tree_get(json_array_get(claims->list, 0), "metadata");
    bool was_reading = claims->taken;
    claims->taken = !was_reading && reply->code == 409;
    if (claims->taken || (was_reading && reply->code == 404))
        return COPIER_GO_ON;
    enum copier_outcome outcome = COPIER_GO_ON;
    if (failure)
        outcome = copier_judge_failure(reply, failure, error);
    else if (was_reading)
        outcome = compare(wanted, tree_get(reply->object, "metadata"), error);
    if (outcome == COPIER_GO_ON)
        json_array_remove(claims->list, 0);
    else
        error_record_context(error, "cannot make the claim %s", tree_string(wanted, "name"));
    return outcome;
}
