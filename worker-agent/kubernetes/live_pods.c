#include "worker-agent/kubernetes/live_pods.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/kubernetes/pod_report.h"

void live_pods_path(struct buffer *path, const char *namespace, const char *attempt,
                    const char *page)
{
    SCOPED_FREE char *selector = text_format(LABEL_ATTEMPT "=%s", attempt);
    kube_path(path, "v1", "pods", namespace, NULL);
    kube_path_query(path, "labelSelector", selector);
    kube_path_query(path, "fieldSelector", "status.phase!=Succeeded,status.phase!=Failed");
    kube_path_query(path, "limit", "100");
    kube_path_query(path, "continue", page);
}

const char *live_pods_problem(const struct kube_reply *reply, const struct error *failure)
{
    if (failure)
        return failure->message;
    return *tree_string(reply->object, "metadata", "resourceVersion") ? NULL
                                                                      : "the answer is not a list";
}

bool live_pods_counts(const struct pod_groups *groups, const json_t *pod)
{
    const json_t *metadata = tree_get(pod, "metadata");
    return pod_is_live(pod) &&
           !pod_groups_is_foreign(groups, json_array_get(tree_get(metadata, "ownerReferences"), 0),
                                  tree_get(metadata, "labels"));
}
