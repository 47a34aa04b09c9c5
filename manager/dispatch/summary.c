#include "manager/dispatch/summary.h"

#include "common/kube/amounts.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"
#include "manager/dispatch/shapes.h"

static void copy_member(json_t *summary, const char *member, const json_t *source, const char *key)
{
    tree_set(summary, json_incref(tree_get(source, key)), member);
}

json_t *dispatch_summarize_job(struct dispatch *dispatch, const json_t *job, struct error *error)
{
    json_auto_t *shape = shape_describe(dispatch, job, error);
    if (!shape)
        return NULL;
    json_t *requests = json_object();
    json_int_t pods = 0;
    TREE_EACH_ITEM (set, tree_get(shape, "podSets")) {
        pods += tree_integer(set, 0, "count");
        amounts_add(requests, tree_get(set, "requests"), tree_integer(set, 0, "count"));
    }
    const struct resource *resource =
        resource_by_kind(tree_string(job, "apiVersion"), tree_string(job, "kind"));
    json_t *summary = json_pack("{ss ss ss sI so}", "resource", resource ? resource->plural : "",
                                "state", job_state_name(job_state_of(job)), "queue",
                                tree_string(shape, "queue"), "pods", pods, "requests", requests);
    const json_t *metadata = tree_get(job, "metadata");
    const json_t *annotations = tree_get(metadata, "annotations");
    copy_member(summary, "apiVersion", job, "apiVersion");
    copy_member(summary, "kind", job, "kind");
    copy_member(summary, "namespace", metadata, "namespace");
    copy_member(summary, "name", metadata, "name");
    copy_member(summary, "uid", metadata, "uid");
    copy_member(summary, "createdAt", metadata, "creationTimestamp");
    copy_member(summary, "message", annotations, ANNOTATION_MESSAGE);
    copy_member(summary, "cluster", annotations, ANNOTATION_CLUSTER);
    copy_member(summary, "staleSince", annotations, ANNOTATION_STALE_SINCE);
    copy_member(summary, "finishedAt", annotations, ANNOTATION_FINISHED_AT);
    return summary;
}
