#include "manager/jobs/sizing.h"

#include <stdlib.h>

#include "adapters/auxiliary.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/needs.h"
#include "manager/jobs/parts.h"

bool sizing_depends_on(const json_t *object)
{
    return text_equal(tree_string(object, "kind"), "LimitRange") || auxiliary_kind_of(object);
}

static int add_related(struct objects *objects, const struct related_key *key, json_t *related,
                       struct error *error)
{
    const struct resource *resource = resource_by_kind(key->api_version, key->kind);
    const char *namespace = key->namespace ? key->namespace : "";
    if (!resource)
        return 0;
    if (!key->name) {
        json_auto_t *all = objects_list(objects, resource, namespace, error);
        return all ? json_array_extend(related, all) : -1;
    }
    SCOPED(object_release) struct object object = {0};
    int found = objects_find(objects, resource, namespace, key->name, &object, error);
    return found > 0 ? json_array_append(related, object.body) : found;
}

json_t *sizing_related_objects(struct jobs *jobs, const json_t *manifest, struct error *error)
{
    struct related_key keys[ADAPTER_RELATED_KEYS];
    size_t count = adapter_related_keys(adapter_of(manifest), manifest, keys);
    json_auto_t *related = json_array();
    for (size_t index = 0; index < count; index++)
        if (add_related(jobs->objects, &keys[index], related, error) < 0)
            return NULL;
    return TAKE(related);
}

static char *copy_if_set(const char *text)
{
    return *text ? text_copy(text) : NULL;
}

int sizing_work_out(struct jobs *jobs, const json_t *manifest, struct sizing *sizing,
                    struct error *error)
{
    json_auto_t *related = sizing_related_objects(jobs, manifest, error);
    if (!related)
        return -1;
    struct shape *shape = &sizing->shape;
    if (adapter_demand(adapter_of(manifest), manifest, related, &shape->demand, &sizing->fault) < 0)
        sizing->gate = text_copy(sizing->fault.message);
    else if (needs_work_out(jobs, manifest, related, &shape->needs, error) < 0)
        return -1;
    const json_t *metadata = tree_get(manifest, "metadata");
    const char *queue = tree_string(metadata, "labels", LABEL_QUEUE);
    shape->kind =
        text_format("%s/%s", tree_string(manifest, "apiVersion"), tree_string(manifest, "kind"));
    shape->namespace = text_copy(object_namespace(manifest));
    shape->queue = text_copy(*queue ? queue : DEFAULT_QUEUE);
    shape->workload_priority_class =
        copy_if_set(tree_string(metadata, "labels", LABEL_PRIORITY_CLASS));
    shape->cluster_selector =
        copy_if_set(tree_string(metadata, "annotations", ANNOTATION_CLUSTER_SELECTOR));
    sizing->times = job_stated_times(manifest);
    return 0;
}

void sizing_release(struct sizing *sizing)
{
    shape_release(&sizing->shape);
    free(TAKE(sizing->gate));
}

struct run_terms sizing_run_terms(const struct sizing *sizing, int64_t time_used)
{
    const struct demand *demand = &sizing->shape.demand;
    return job_run_terms(sizing->times, time_used,
                         demand->has_active_deadline ? demand->active_deadline_seconds : -1);
}

int sizing_apply(struct job *job, const struct sizing *sizing, struct error *error)
{
    int differs = roster_set_shape(job, &sizing->shape, error);
    bool has_same_times = job->row.times.declared == sizing->times.declared &&
                          job->row.times.limit == sizing->times.limit;
    if (differs < 0 || (has_same_times && text_equal(job->row.gate, sizing->gate)))
        return differs;
    job->row.times = sizing->times;
    text_replace(&job->row.gate, sizing->gate);
    roster_dequeue(job);
    return 1;
}

int sizing_refresh(struct jobs *jobs, struct job *job, const json_t *manifest, struct error *error)
{
    SCOPED(sizing_release) struct sizing sizing = {0};
    if (sizing_work_out(jobs, manifest, &sizing, error) < 0)
        return -1;
    loader_note(jobs->loader, job->row.id, job->attempt);
    int differs = sizing_apply(job, &sizing, error);
    if (differs == 0)
        loader_cancel_note(jobs->loader);
    return differs > 0 && roster_save(job, error) < 0 ? -1 : differs;
}
