#include "worker-agent/kubernetes/rights.h"

#include "adapters/storage.h"
#include "common/model/marks.h"

json_t *rights_review(struct right right)
{
    return json_pack("{ss ss s{s{ss ss ss ss ss}}}", "apiVersion", "authorization.k8s.io/v1",
                     "kind", "SelfSubjectAccessReview", "spec", "resourceAttributes", "namespace",
                     right.namespace, "verb", right.verb, "group", right.group, "resource",
                     right.resource, "subresource", right.subresource);
}

struct kube_request rights_request(const json_t *review)
{
    return (struct kube_request){.method = "POST",
                                 .path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                                 .body = review};
}

/* Where even the question is forbidden, the requests themselves will tell. */
bool rights_read_review(const struct kube_reply *reply, const struct error *failure,
                        bool *is_allowed)
{
    *is_allowed = failure || tree_is_true(reply->object, "status", "allowed");
    return !failure || reply->code == 403;
}

static json_t *make_review(const json_t *mirror, const char *verb, const char *group,
                           const char *resource, const char *subresource)
{
    return rights_review((struct right){tree_string(mirror, "metadata", "namespace"), verb, group,
                                        resource, subresource});
}

void rights_plan(struct rights *rights, const struct adapter *adapter, const json_t *mirror)
{
    const struct adapter_kind *kind = adapter_kind(adapter);
    if (storage_has_claims(adapter, mirror))
        rights->claim_questions =
            json_pack("[oo]", make_review(mirror, "create", "", "persistentvolumeclaims", ""),
                      make_review(mirror, "get", "", "persistentvolumeclaims", ""));
    if (tree_get(mirror, "metadata", "annotations", ANNOTATION_FINISHED_WORK))
        rights->resumption_questions =
            json_pack("[oo]", make_review(mirror, "patch", "batch", "jobs", "status"),
                      make_review(mirror, "patch", kind->group, kind->plural, ""));
}

void rights_release(struct rights *rights)
{
    json_decref(rights->claim_questions);
    json_decref(rights->resumption_questions);
}

static json_t *open_questions(const struct rights *rights)
{
    return json_array_size(rights->claim_questions) > 0 ? rights->claim_questions
                                                        : rights->resumption_questions;
}

bool rights_are_known(const struct rights *rights)
{
    return json_array_size(open_questions(rights)) == 0;
}

struct kube_request rights_next(const struct rights *rights)
{
    return rights_request(json_array_get(open_questions(rights), 0));
}

bool rights_answered(struct rights *rights, const struct kube_reply *reply,
                     const struct error *failure)
{
    bool is_allowed;
    if (!rights_read_review(reply, failure, &is_allowed))
        return false;
    json_t *questions = open_questions(rights);
    bool *lacks =
        questions == rights->claim_questions ? &rights->lacks_claims : &rights->lacks_resumption;
    *lacks |= !is_allowed;
    json_array_remove(questions, 0);
    return true;
}

const char *rights_describe_lack(const struct rights *rights)
{
    if (rights->lacks_claims)
        return "the agent's Role does not let it get and create persistentvolumeclaims, so this "
               "job's claims are its operator's, and will not outlive a stop";
    if (rights->lacks_resumption)
        return "the agent's Role does not let it patch this kind of job and jobs/status, so the "
               "finished indexes and stages run again";
    return NULL;
}
