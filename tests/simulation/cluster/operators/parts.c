#include "tests/simulation/cluster/operators/parts.h"

#include "common/base/text.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

#define CACHE_LAG 300

struct creation {
    struct storage *storage;
    const json_t *job;
    const json_t *template;
    const char *name;
    int index;
    int64_t version; /* of the storage, when the pod was found to be missing */
};

static const json_t *owner_of(const json_t *object)
{
    return json_array_get(tree_get(object, "metadata", "ownerReferences"), 0);
}

/* Of a job, or of a reference to one. */
static const char *plural_of(const json_t *job)
{
    const char *kind = tree_string(job, "kind");
    return text_equal(kind, "Job")      ? "jobs"
           : text_equal(kind, "JobSet") ? "jobsets"
                                        : "pytorchjobs";
}

bool parts_owns(const json_t *owner, const json_t *object)
{
    return owner && text_equal(tree_string(owner_of(object), "uid"), storage_uid_of(owner));
}

const json_t *parts_find_owner(struct storage *storage, const json_t *object)
{
    const json_t *reference = owner_of(object);
    const json_t *owner =
        storage_get(storage, plural_of(reference), tree_string(reference, "name"));
    return parts_owns(owner, object) ? owner : NULL;
}

json_t *parts_make_child(const json_t *owner, const json_t *template, const char *api_version,
                         const char *kind, const char *name)
{
    json_t *child = json_deep_copy(template);
    tree_set_string(child, api_version, "apiVersion");
    tree_set_string(child, kind, "kind");
    json_object_update_new(
        tree_ensure(child, "metadata"),
        test_json("{'name': '%s', 'namespace': 'default', 'ownerReferences': [{'apiVersion': '%s',"
                  " 'kind': '%s', 'name': '%s', 'uid': '%s', 'controller': true}]}",
                  name, tree_string(owner, "apiVersion"), tree_string(owner, "kind"),
                  storage_name_of(owner), storage_uid_of(owner)));
    return child;
}

static bool is_of_batch_job(const struct creation *creation)
{
    return text_equal(plural_of(creation->job), "jobs");
}

/* An operator waits to see its own creates before it makes more, or records an outcome. */
static bool is_overtaken(const struct creation *creation)
{
    struct storage *storage = creation->storage;
    for (int64_t version = creation->version + 1; version <= storage_version(storage); version++) {
        const struct storage_change *change = storage_change_at(storage, version);
        if (!change->before && parts_owns(creation->job, change->after) &&
            (is_of_batch_job(creation)
                 ? pods_index_of(change->after) == creation->index
                 : text_equal(storage_name_of(change->after), creation->name)))
            return true;
    }
    const json_t *job = storage_refresh(storage, plural_of(creation->job), creation->job);
    return validation_decided_outcome(job) || storage_get(storage, "pods", creation->name);
}

static void create_pod(void *context)
{
    const struct creation *creation = context;
    if (is_overtaken(creation))
        return;
    json_t *pod = parts_make_child(creation->job, creation->template, "v1", "Pod", creation->name);
    tree_set_string(pod, "Pending", "status", "phase");
    if (is_of_batch_job(creation)) {
        tree_set(pod, test_json("['batch.kubernetes.io/job-tracking']"), "metadata", "finalizers");
        tree_set(pod, json_sprintf("%d", creation->index), "metadata", "annotations", PODS_INDEX);
    }
    storage_put(creation->storage, "pods", pod);
}

void parts_create_pod(struct storage *storage, const json_t *job, const json_t *template,
                      const char *name, int index)
{
    struct creation *creation = world_allocate(sizeof *creation);
    *creation = (struct creation){storage, job, template, name, index, storage_version(storage)};
    world_after(NULL, world_between(1, world_chance(80) ? 10 : CACHE_LAG), create_pod, creation);
}

void parts_set_condition(json_t *status, const char *type, bool truth)
{
    if (!tree_get(status, "conditions"))
        tree_set(status, json_array(), "conditions");
    json_t *condition = tree_find(tree_get(status, "conditions"), "type", type);
    if (condition)
        tree_set_string(condition, truth ? "True" : "False", "status");
    else if (truth)
        json_array_append_new(
            tree_get(status, "conditions"),
            test_json("{'type': '%s', 'status': 'True', 'reason': 'Job%s', 'message': '',"
                      " 'lastTransitionTime': '%s'}",
                      type, type, clock_format(clock_now()).text));
}

void parts_set_time_once(json_t *status, const char *member)
{
    if (!tree_get(status, member))
        tree_set_string(status, clock_format(clock_now()).text, member);
}

void parts_set_count(json_t *status, const char *member, int count)
{
    tree_set(status, count ? json_integer(count) : NULL, member);
}

json_t *parts_begin_status(const json_t *job, bool is_suspended)
{
    json_t *status =
        tree_get(job, "status") ? json_deep_copy(tree_get(job, "status")) : json_object();
    parts_set_condition(status, "Suspended", is_suspended);
    if (!is_suspended)
        parts_set_time_once(status, "startTime");
    return status;
}
