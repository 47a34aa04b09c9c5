#include "worker-agent/kubernetes/copier.h"

#include "common/base/text.h"
#include "common/model/marks.h"

/* NULL for a kind that is never copied. */
static const char *plural_of(const char *kind)
{
    if (text_equal(kind, "ConfigMap"))
        return "configmaps";
    return text_equal(kind, "Secret") ? "secrets" : NULL;
}

int copier_read(struct copier *copier, const struct order *order, struct error *error)
{
    const json_t *copies = order->run.copies;
    if (json_array_size(copies) < order->run.placement->copy_count)
        return error_set(error, ERROR_NOT_FOUND,
                         "a ConfigMap or Secret that was to go with the job can no longer do so");
    TREE_EACH_ITEM (copy, copies)
        if (!plural_of(tree_string(copy, "kind")) ||
            !text_equal(tree_string(copy, "metadata", "namespace"), order->subject.namespace) ||
            !tree_get(copy, "metadata", "labels", LABEL_COPIED))
            return error_set(error, ERROR_INVALID,
                             "the order has a copy with the wrong kind, namespace or stamp");
    copier->list = json_deep_copy(copies);
    return 0;
}

void copier_release(struct copier *copier)
{
    json_decref(TAKE(copier->list));
}

bool copier_is_done(const struct copier *copier)
{
    return json_array_size(copier->list) == 0;
}

struct kube_request copier_next(const struct copier *copier, struct buffer *path)
{
    static const char *const methods[] = {
        [COPIER_READ] = "GET", [COPIER_CREATE] = "POST", [COPIER_UPDATE] = "PUT"};
    const json_t *copy = json_array_get(copier->list, 0);
    kube_path(path, "v1", plural_of(tree_string(copy, "kind")),
              tree_string(copy, "metadata", "namespace"),
              copier->step == COPIER_CREATE ? NULL : tree_string(copy, "metadata", "name"));
    return (struct kube_request){.method = methods[copier->step],
                                 .path = path->bytes,
                                 .body = copier->step == COPIER_READ ? NULL : copy};
}

static enum copier_outcome finish_entry(struct copier *copier)
{
    json_array_remove(copier->list, 0);
    copier->overtaken = false;
    return COPIER_GO_ON;
}

static enum copier_outcome compare(struct copier *copier, json_t *wanted, const json_t *found,
                                   struct error *error)
{
    if (!tree_get(found, "labels", LABEL_COPIED) ||
        !tree_equal(tree_get(found, "labels", LABEL_MANAGER),
                    tree_get(wanted, "labels", LABEL_MANAGER))) {
        error_record(error, ERROR_CONFLICT, "someone else's object has that name");
        return COPIER_REFUSED;
    }
    if (copier->overtaken && tree_equal(tree_get(found, "annotations", ANNOTATION_COPY_OF),
                                        tree_get(wanted, "annotations", ANNOTATION_COPY_OF)))
        return finish_entry(copier);
    /* The server drops a write that changes nothing. */
    const char *version = tree_string(found, "resourceVersion");
    tree_set_string(wanted, version, "annotations", ANNOTATION_REPLACES);
    tree_set_string(wanted, version, "resourceVersion");
    copier->step = COPIER_UPDATE;
    return COPIER_GO_ON;
}

enum copier_outcome copier_judge_failure(const struct kube_reply *reply,
                                         const struct error *failure, struct error *error)
{
    error_record(error, ERROR_CONFLICT, "%s", failure->message);
    bool refused = reply->code >= 400 && reply->code < 500 && reply->code != 401 &&
                   reply->code != 408 && reply->code != 429;
    return refused ? COPIER_REFUSED : COPIER_RETRY;
}

static enum copier_outcome judge(struct copier *copier, const struct kube_reply *reply,
                                 const struct error *failure, struct error *error)
{
    json_t *wanted = tree_get(json_array_get(copier->list, 0), "metadata");
    bool reading = copier->step == COPIER_READ;
    bool creating = copier->step == COPIER_CREATE;
    copier->step = COPIER_READ;
    if (!failure)
        return reading ? compare(copier, wanted, tree_get(reply->object, "metadata"), error)
                       : finish_entry(copier);
    if (reply->code == 409) {
        copier->overtaken = true;
        return COPIER_GO_ON;
    }
    if (reply->code == 404 && !creating) {
        tree_remove(wanted, "resourceVersion");
        copier->step = COPIER_CREATE;
        return COPIER_GO_ON;
    }
    return copier_judge_failure(reply, failure, error);
}

enum copier_outcome copier_answered(struct copier *copier, const struct kube_reply *reply,
                                    const struct error *failure, struct error *error)
{
    enum copier_outcome outcome = judge(copier, reply, failure, error);
    const json_t *copy = json_array_get(copier->list, 0);
    if (outcome != COPIER_GO_ON)
        error_record_context(error, "cannot copy %s %s", tree_string(copy, "kind"),
                             tree_string(copy, "metadata", "name"));
    return outcome;
}
