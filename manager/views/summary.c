#include "manager/views/summary.h"

#include "common/model/job_state.h"
#include "common/model/marks.h"
#include "manager/jobs/sizing.h"
#include "manager/usage/peak.h"
#include "manager/views/start_view.h"

static void copy_member(json_t *summary, const char *member, const json_t *source, const char *key)
{
    tree_set(summary, json_incref(tree_get(source, key)), member);
}

static int add_charge(struct jobs *jobs, int64_t id, json_t *summary, struct error *error)
{
    enum job_state state = JOB_PENDING;
    if (!jobs_find_state(jobs, id, &state) || job_state_is_waiting(state))
        return 0;
    SCOPED(attempt_ids_release) struct attempt_ids ids = {0};
    if (attempt_table_of_job(jobs_store(jobs), id, &ids, error) < 0)
        return -1;
    const struct attempt *attempt =
        ids.count ? attempt_index_find_owed(jobs_attempts(jobs), ids.items[ids.count - 1]) : NULL;
    if (attempt)
        tree_set(summary, peak_encode_placement(&attempt->row.placement), "charged");
    return 0;
}

json_t *summary_of_job(struct jobs *jobs, int64_t id, const json_t *job, struct error *error)
{
    SCOPED(sizing_release) struct sizing sizing = {0};
    if (sizing_work_out(jobs, job, &sizing, error) < 0)
        return NULL;
    SCOPED(peak_release) struct peak peak = {0};
    peak_add_demand(&peak, &sizing.shape.demand);
    json_int_t pods = 0;
    for (size_t index = 0; index < sizing.shape.demand.pod_set_count; index++)
        pods += sizing.shape.demand.pod_sets[index].count;
    const struct resource *resource =
        resource_by_kind(tree_string(job, "apiVersion"), tree_string(job, "kind"));
    json_auto_t *summary =
        json_pack("{ss ss ss sI so}", "resource", resource ? resource->plural : "", "state",
                  job_state_name(job_state_of(job)), "queue", sizing.shape.queue, "pods", pods,
                  "requests", peak_encode(&peak));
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
    copy_member(summary, "size", annotations, ANNOTATION_SIZE);
    tree_set(summary, start_view_describe(jobs, id), "estimatedStart");
    return add_charge(jobs, id, summary, error) < 0 ? NULL : TAKE(summary);
}
