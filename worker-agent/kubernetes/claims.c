#include "worker-agent/kubernetes/claims.h"

#include "adapters/storage.h"
#include "common/base/text.h"
#include "common/model/marks.h"

static bool goes_with_job(const json_t *object)
{
    return tree_get(object, "metadata", "labels", LABEL_GOES_WITH_JOB) != NULL;
}

static bool is_anchor(const json_t *object)
{
    return text_equal(tree_string(object, "kind"), "ConfigMap");
}

json_t *claims_anchor(const char *namespace, const char *uid)
{
    return json_pack("{ss ss s{so ss s{ss ss}}}", "apiVersion", "v1", "kind", "ConfigMap",
                     "metadata", "name", json_sprintf("ferry-claims-%s", uid), "namespace",
                     namespace, "labels", LABEL_ORIGIN_UID, uid, LABEL_GOES_WITH_JOB, "true");
}

void claims_plan(struct claims *claims, const struct adapter *adapter, json_t *manifest)
{
    claims->with_output = storage_name_claims_with_output(adapter, manifest);
    json_t *list = claims->list = storage_take_claims(adapter, manifest);
    TREE_EACH_ITEM (claim, list) {
        if (!goes_with_job(claim))
            continue;
        const json_t *metadata = tree_get(claim, "metadata");
        json_array_insert_new(list, 0,
                              claims_anchor(tree_string(metadata, "namespace"),
                                            tree_string(metadata, "labels", LABEL_ORIGIN_UID)));
        return;
    }
}

void claims_release(struct claims *claims)
{
    json_decref(claims->list);
    json_decref(claims->with_output);
}

static bool must_exist(const struct claims *claims, const json_t *claim)
{
    return tree_contains_string(claims->with_output, tree_string(claim, "metadata", "name"));
}

static void tie_to_anchor(const json_t *list, const json_t *anchor)
{
    TREE_EACH_ITEM (claim, list)
        if (goes_with_job(claim))
            tree_set(claim,
                     json_pack("[{ss ss ss ss}]", "apiVersion", "v1", "kind", "ConfigMap", "name",
                               tree_string(anchor, "metadata", "name"), "uid",
                               tree_string(anchor, "metadata", "uid")),
                     "metadata", "ownerReferences");
}

bool claims_are_made(const struct claims *claims)
{
    return json_array_size(claims->list) == 0;
}

struct kube_request claims_next(const struct claims *claims, struct buffer *path)
{
    const json_t *claim = json_array_get(claims->list, 0);
    bool reads = claims->taken || must_exist(claims, claim);
    kube_path(path, "v1", is_anchor(claim) ? "configmaps" : "persistentvolumeclaims",
              tree_string(claim, "metadata", "namespace"),
              reads ? tree_string(claim, "metadata", "name") : NULL);
    return (struct kube_request){
        .method = reads ? "GET" : "POST", .path = path->bytes, .body = reads ? NULL : claim};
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
    const json_t *first = json_array_get(claims->list, 0);
    const json_t *wanted = tree_get(first, "metadata");
    if (must_exist(claims, first) && reply->code == 404) {
        claims->output_is_lost = true;
        error_record(error, ERROR_NOT_FOUND,
                     "the claim %s has gone with the output of finished stages, so those run again",
                     tree_string(wanted, "name"));
        return COPIER_REFUSED;
    }
    bool was_reading = claims->taken || must_exist(claims, first);
    claims->taken = !was_reading && reply->code == 409;
    if (claims->taken || (was_reading && reply->code == 404))
        return COPIER_GO_ON;
    enum copier_outcome outcome = COPIER_GO_ON;
    if (failure)
        outcome = copier_judge_failure(reply, failure, error);
    else if (was_reading)
        outcome = compare(wanted, tree_get(reply->object, "metadata"), error);
    if (outcome != COPIER_GO_ON) {
        error_record_context(error, "cannot make the %s %s", tree_string(first, "kind"),
                             tree_string(wanted, "name"));
        return outcome;
    }
    if (is_anchor(first))
        tie_to_anchor(claims->list, reply->object);
    json_array_remove(claims->list, 0);
    return outcome;
}
