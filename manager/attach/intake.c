#include "manager/attach/intake.h"

#include "adapters/comparison.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/attach/job_facts.h"
#include "manager/attach/succession.h"
#include "manager/attach/ticket.h"
#include "manager/jobs/inheritance.h"

bool intake_is_child(struct objects *objects, const json_t *object)
{
    TREE_EACH_ITEM (owner, tree_get(object, "metadata", "ownerReferences")) {
        const struct resource *resource =
            resource_by_kind(tree_string(owner, "apiVersion"), tree_string(owner, "kind"));
        if (!resource || !resource->adapter || !tree_is_true(owner, "controller"))
            continue;
        struct error ignored;
        json_auto_t *stored = objects_get(objects, resource, object_namespace(object),
                                          tree_string(owner, "name"), &ignored);
        if (stored && text_equal(tree_string(stored, "metadata", "uid"), tree_string(owner, "uid")))
            return true;
    }
    return false;
}

/* Applies a merge patch that has no null to a shallow copy, and copies no more than it passes. */
static json_t *copy_with(const json_t *object, json_t *patch)
{
    if (!json_is_object(patch))
        return json_incref(patch);
    json_t *copy = json_is_object(object) ? json_copy((json_t *)object) : json_object();
    TREE_EACH_MEMBER (key, value, patch)
        tree_set(copy, copy_with(tree_get(object, key), value), key);
    return copy;
}

json_t *intake_content(const struct resource *resource, const json_t *object)
{
    json_auto_t *edits = json_object();
    tree_ensure(edits, "metadata");
    if (resource->adapter) {
        adapter_set_suspended(resource->adapter, edits, true);
        tree_ensure(edits, "metadata", "annotations");
    }
    json_t *content = copy_with(object, edits);
    upstream_strip(resource, content);
    if (!resource->adapter)
        return content;
    tree_remove(content, "metadata", "generation");
    static const char *const owned[] = {ANNOTATIONS_OF_MANAGER, ANNOTATIONS_OF_CLUSTER};
    for (size_t index = 0; index < COUNT_OF(owned); index++)
        tree_remove(content, "metadata", "annotations", owned[index]);
    return content;
}

/* One change of one object, in the store's terms. */
struct upstream_change {
    const struct intake *intake;
    const struct resource *resource;
    const json_t *upstream; /* names the object */
    int64_t replaced;
};

static int store_write(const struct upstream_change *change, enum write_verb verb, json_t *object,
                       struct error *error)
{
    struct write_request request = {.verb = verb,
                                    .resource = change->resource,
                                    .namespace = object_namespace(change->upstream),
                                    .name = object_name(change->upstream),
                                    .object = object,
                                    .imported =
                                        verb == WRITE_DELETE ? json_null() : change->upstream};
    if (verb == WRITE_CREATE && change->resource->adapter &&
        tickets_find_id(change->intake->objects, change->upstream, &request.id, error) < 0)
        return -1;
    SCOPED_FREE char *author = authors_find(change->intake->authors, &request, change->replaced);
    request.user = author;
    json_auto_t *result = objects_write(change->intake->objects, &request, NULL, error);
    return result ? 0 : -1;
}

/* An object that Ferry refuses is the object's fault. Anything else is the store's. */
static bool is_refusal(const struct error *error)
{
    return error->kind != ERROR_INTERNAL && error->kind != ERROR_UNAVAILABLE;
}

/* A cluster that was deleted while it had jobs keeps them, and takes no more. */
static int keep_cordoned(const struct upstream_change *change, const json_t *stored,
                         struct error *error)
{
    log_warning("keeping %s %s, which was deleted on the attached cluster: %s",
                change->resource->kind, object_name(stored), error->message);
    json_auto_t *copy = json_deep_copy(stored);
    tree_set(copy, json_true(), "spec", "unschedulable");
    return store_write(change, WRITE_UPDATE, copy, error);
}

int intake_delete(const struct intake *intake, const struct object *stored, struct error *error)
{
    const struct upstream_change change = {intake, stored->resource, .upstream = stored->body};
    if (store_write(&change, WRITE_DELETE, NULL, error) == 0)
        return 0;
    if (!is_refusal(error))
        return -1;
    return text_equal(stored->resource->kind, "WorkerCluster")
               ? keep_cordoned(&change, stored->body, error)
               : 0;
}

/* An edit that crossed with a placement waits until the job does. The rest of it, such as a hold,
 * counts at once. Returns true if something was held back. */
static bool keep_placed_spec(json_t *content, const json_t *stored, const struct adapter *adapter)
{
    adapter_set_suspended(adapter, content, adapter_is_suspended(adapter, stored));
    bool differs = !comparison_same_spec(adapter, content, stored);
    tree_set(content, json_deep_copy(tree_get(stored, "spec")), "spec");
    const char *const labels[] = {LABEL_QUEUE, LABEL_MAX_EXECUTION_TIME};
    for (size_t index = 0; index < COUNT_OF(labels); index++) {
        json_t *value = tree_get(stored, "metadata", "labels", labels[index]);
        differs |= !tree_equal(value, tree_get(content, "metadata", "labels", labels[index]));
        tree_set(content, json_incref(value), "metadata", "labels", labels[index]);
    }
    return differs;
}

/* Returns INTAKE_HELD_BACK, having taken the edit out of `content`, if it must wait. It need not if
 * another leader has seen the job stop, or if its placement can still be called off. */
static int hold_back_edit(const struct intake *intake, const json_t *upstream,
                          const struct object *stored, json_t **content, struct error *error)
{
    if (job_state_is_waiting(job_facts_of(intake->jobs, stored).state))
        return 0;
    SCOPED(sighting_release) struct sighting sighting = sighting_of(stored->resource, upstream);
    if (inheritance_outdates(intake->jobs, stored->id, sighting.record))
        return 0;
    json_auto_t *kept = json_deep_copy(*content);
    bool differs = keep_placed_spec(kept, stored->body, stored->resource->adapter);
    int is_called_off =
        differs ? inheritance_call_off(intake->jobs, stored->id, sighting.record, error) : 0;
    if (is_called_off != 0)
        return is_called_off < 0 ? -1 : 0;
    json_decref(*content);
    *content = TAKE(kept);
    return differs ? INTAKE_HELD_BACK : 0;
}

static bool would_be_valid(const struct resource *resource, const json_t *content)
{
    json_auto_t *copy = json_deep_copy(content);
    struct error ignored;
    return resource_admit(resource, copy, NULL, NULL, &ignored) == 0;
}

/* Configuration that was made again unseen counts as an edit where it can, so that a cluster's jobs
 * outlive it. But making it again is also how a field that is immutable gets changed. */
static int create_or_update(const struct upstream_change *change, json_t *content,
                            const json_t *stored, struct error *error)
{
    bool is_remade = stored && !tree_equal(tree_get(stored, "metadata", "uid"),
                                           tree_get(content, "metadata", "uid"));
    json_auto_t *anew = is_remade ? json_deep_copy(content) : NULL;
    if (store_write(change, stored ? WRITE_UPDATE : WRITE_CREATE, content, error) == 0)
        return 0;
    if (!anew || !is_refusal(error) || !would_be_valid(change->resource, anew) ||
        store_write(change, WRITE_DELETE, NULL, error) < 0)
        return -1;
    return store_write(change, WRITE_CREATE, anew, error);
}

int intake_write(const struct intake *intake, const json_t *upstream, int64_t replaced,
                 const struct object *stored, struct error *error)
{
    const struct resource *resource = stored->resource;
    json_auto_t *offered = intake_content(resource, upstream);
    bool is_stored_job = stored->body && resource->adapter;
    /* A write-back raises the generation upstream, which alone is not worth a write after a start.
     */
    json_auto_t *present = is_stored_job ? intake_content(resource, stored->body) : NULL;
    if (json_equal(offered, present))
        return 0;
    json_auto_t *content = json_deep_copy(offered);
    int result = is_stored_job ? hold_back_edit(intake, upstream, stored, &content, error) : 0;
    if (result < 0)
        return -1;
    const struct upstream_change change = {intake, resource, upstream, replaced};
    if (create_or_update(&change, content, stored->body, error) == 0)
        return result;
    if (!is_refusal(error))
        return -1;
    SCOPED_FREE char *message =
        text_format("Ferry %s: %s", stored->body ? "keeps the previous version" : "cannot use this",
                    error->message);
    log_warning("%s %s: %s", resource->kind, object_name(upstream), message);
    warnings_add(intake->warnings, upstream, WARNING_INVALID, message);
    return result;
}
