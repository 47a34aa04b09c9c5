#include "manager/views/summary.h"

#include "common/kube/amounts.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"
#include "manager/jobs/sizing.h"

static void copy_member(json_t *summary, const char *member, const json_t *source, const char *key)
{
    tree_set(summary, json_incref(tree_get(source, key)), member);
}

json_t *summary_of_job(struct jobs *jobs, const json_t *job, struct error *error)
{
    SCOPED(sizing_release) struct sizing sizing = {0};
    if (sizing_work_out(jobs, job, &sizing, error) < 0)
        return NULL;
    json_t *requests = json_object();
    json_int_t pods = 0;
    for (size_t index = 0; index < sizing.shape.demand.pod_set_count; index++) {
        const struct pod_set_demand *set = &sizing.shape.demand.pod_sets[index];
        json_auto_t *each = requests_encode(&set->requests);
        pods += set->count;
        amounts_add(requests, each, set->count);
    }
    const struct resource *resource =
        resource_by_kind(tree_string(job, "apiVersion"), tree_string(job, "kind"));
    json_t *summary = json_pack("{ss ss ss sI so}", "resource", resource ? resource->plural : "",
                                "state", job_state_name(job_state_of(job)), "queue",
                                sizing.shape.queue, "pods", pods, "requests", requests);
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
