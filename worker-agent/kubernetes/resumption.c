#include "worker-agent/kubernetes/resumption.h"

#include <stdlib.h>

#include "adapters/finished_work.h"
#include "common/base/text.h"
#include "common/model/marks.h"

#define HELD "preparing"
#define LET_GO "done"
#define STAMP_POINTER "/spec/template/metadata/labels/ferry.dev~1attempt"

void resumption_read(struct resumption *resumption, const json_t *mirror)
{
    if (!resumption->statuses)
        resumption->statuses = finished_work_of_mirror(mirror);
    if (!resumption->statuses)
        resumption->statuses = json_object();
}

bool resumption_prepare(const struct adapter *adapter, json_t *manifest)
{
    json_t *annotations = tree_get(manifest, "metadata", "annotations");
    if (!tree_get(annotations, ANNOTATION_FINISHED_WORK))
        return false;
    /* It can be larger than an annotation may be, and each run order repeats it. */
    tree_remove(annotations, ANNOTATION_FINISHED_WORK);
    tree_set_string(annotations, HELD, ANNOTATION_RESUMPTION);
    adapter_set_suspended(adapter, manifest, true);
    return true;
}

void resumption_observe(struct resumption *resumption, const json_t *mirror)
{
    const json_t *metadata = tree_get(mirror, "metadata");
    const char *stage = tree_string(metadata, "annotations", ANNOTATION_RESUMPTION);
    resumption->is_held = text_equal(stage, HELD);
    text_replace(&resumption->since, *stage ? tree_string(metadata, "creationTimestamp") : NULL);
}

void resumption_release(struct resumption *resumption)
{
    json_decref(resumption->statuses);
    json_decref(resumption->body);
    free(resumption->since);
}

bool resumption_is_due(const struct resumption *resumption)
{
    return resumption->is_held && resumption->statuses;
}

static void add_member(json_t *patch, const char *pointer, const json_t *value)
{
    if (value)
        json_array_append_new(
            patch, json_pack("{ss ss sO}", "op", "add", "path", pointer, "value", value));
}

/* The test keeps it off an earlier attempt's Job that has yet to be collected. A Job may complete
 * while it is suspended, and the API server lets it only if it has a start time. */
static json_t *make_status_patch(const struct resumption *resumption, const json_t *status,
                                 const char *attempt)
{
    json_t *patch =
        json_pack("[{ss ss ss}]", "op", "test", "path", STAMP_POINTER, "value", attempt);
    json_auto_t *since = tree_new_string(resumption->since);
    bool is_whole = tree_equal(tree_get(status, "succeeded"), tree_get(status, "completions"));
    add_member(patch, "/status/succeeded", tree_get(status, "succeeded"));
    add_member(patch, "/status/completedIndexes", tree_get(status, "completedIndexes"));
    add_member(patch, "/status/startTime", is_whole ? since : NULL);
    return patch;
}

static json_t *make_last_patch(const struct resumption_target *target)
{
    json_t *patch = json_pack("{s{ss s{ss}}}", "metadata", "uid", target->uid, "annotations",
                              ANNOTATION_RESUMPTION, LET_GO);
    if (target->local_queue)
        tree_set_string(patch, target->local_queue, "metadata", "labels", LABEL_QUEUE);
    else
        adapter_set_suspended(target->adapter, patch, false);
    return patch;
}

struct kube_request resumption_next(struct resumption *resumption,
                                    const struct resumption_target *target, struct buffer *path)
{
    const char *job = tree_first_key(resumption->statuses);
    const struct adapter_kind *kind = job ? finished_work_kind() : adapter_kind(target->adapter);
    json_decref(resumption->body);
    kube_path(path, kind->api_version, kind->plural, target->namespace, job ? job : target->name);
    if (job) {
        kube_path_segment(path, "status");
        resumption->body = make_status_patch(resumption, tree_value_of_key(job), target->attempt);
    } else {
        resumption->body = make_last_patch(target);
    }
    kube_path_query(path, "fieldManager", "ferry");
    return (struct kube_request){.method = "PATCH",
                                 .path = path->bytes,
                                 .body = resumption->body,
                                 .content_type = job ? "application/json-patch+json"
                                                     : "application/merge-patch+json"};
}

bool resumption_succeeded(struct resumption *resumption)
{
    const char *job = tree_first_key(resumption->statuses);
    if (!job)
        return true;
    json_object_del(resumption->statuses, job);
    return false;
}
