/* Brings an upstream object into the store. Users own its metadata and spec there; the status,
 * `suspend` and Ferry's annotations are the store's, and go the other way. */
#include "adapters/comparison.h"
#include "adapters/operators.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/attach/authors.h"
#include "manager/attach/events.h"

bool import_is_optional(const struct resource *resource)
{
    return text_equal(resource->key, "configmaps") || text_equal(resource->key, "secrets");
}

const char *import_selector(const struct resource *resource)
{
    return import_is_optional(resource) ? LABEL_COPY "=true" : NULL;
}

void import_strip(const struct resource *resource, json_t *object)
{
    const char *const members[] = {"managedFields", "resourceVersion", "finalizers"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        tree_remove(object, "metadata", members[index]);
    if (resource->has_status)
        tree_remove(object, "status");
    /* CRDs without a conversion webhook pass either version's fields off as the other's, and the
     * oldest version is the one that accepts both. */
    for (const char *const *version = resource->versions; version[1]; version++)
        tree_set(object, json_sprintf("%s/%s", resource->group, version[1]), "apiVersion");
}

/* After a start, the store has an owner before its kind has been listed and it has a link. */
static bool holds_job(struct attach *attach, const struct resource *resource, const char *namespace,
                      const char *name, const char *uid)
{
    const struct link *link = link_find(attach, resource, namespace, name);
    if (link)
        return text_equal(link->uid, uid);
    struct error ignored;
    json_auto_t *stored = objects_get(attach->objects, resource, namespace, name, &ignored);
    return stored && text_equal(tree_string(stored, "metadata", "uid"), uid);
}

bool import_is_child(struct attach *attach, const json_t *object)
{
    TREE_EACH_ITEM (owner, tree_get(object, "metadata", "ownerReferences")) {
        const struct resource *resource =
            resource_by_kind(tree_string(owner, "apiVersion"), tree_string(owner, "kind"));
        if (resource && resource->adapter && tree_is_true(owner, "controller") &&
            holds_job(attach, resource, object_namespace(object), tree_string(owner, "name"),
                      tree_string(owner, "uid")))
            return true;
    }
    return false;
}

static bool is_finished(const struct resource *resource, const json_t *job)
{
    return job_state_is_finished(adapter_observe(resource->adapter, job).state);
}

static void say_why_not_taken(struct source *source, const json_t *job)
{
    const struct adapter *adapter = source->resource->adapter;
    if (!tree_get(job, "metadata", "labels", LABEL_MANAGED)) {
        events_warn(source->attach, job, "NotDispatched",
                    "Ferry does not dispatch this job, because it did not pass Ferry's webhook "
                    "with its queue label when it was created");
        return;
    }
    SCOPED_FREE char *message = text_format(
        "Ferry does not dispatch this job, because the cluster has not stored " MANAGED_BY
        " as its %s. For that it needs %s. Then delete the job, and submit it again",
        operators_managed_by_path(adapter), operators_managed_by_needs(adapter));
    events_warn(source->attach, job, "NotDispatched", message);
    probe_repeat(source->probe);
}

/* Without managedBy the cluster's own operator runs the job, so the mark alone is not enough. */
static bool should_take(struct source *source, const json_t *job)
{
    const json_t *labels = tree_get(job, "metadata", "labels");
    bool marked = tree_get(labels, LABEL_MANAGED) &&
                  text_equal(adapter_managed_by(source->resource->adapter, job), MANAGED_BY);
    if ((!marked && !tree_get(labels, LABEL_QUEUE)) || import_is_child(source->attach, job))
        return false;
    const char *uid = tree_string(job, "metadata", "uid");
    if (!marked && !is_finished(source->resource, job) && !tree_get(source->warned, uid)) {
        tree_set(source->warned, json_true(), uid);
        say_why_not_taken(source, job);
    }
    return marked;
}

static int store_write(struct source *source, enum write_verb verb, const char *namespace,
                       const char *name, json_t *object, const json_t *upstream,
                       struct error *error)
{
    struct write_request request = {.verb = verb,
                                    .resource = source->resource,
                                    .namespace = namespace,
                                    .name = name,
                                    .object = object,
                                    .imported = upstream ? upstream : json_null()};
    SCOPED_FREE char *author = authors_find(source->attach, &request);
    request.user = author;
    json_auto_t *result = objects_write(source->attach->objects, &request, NULL, error);
    if (result && text_equal(source->resource->kind, "JobKind"))
        survey_hasten(source->attach);
    return result ? 0 : -1;
}

/* An object that Ferry refuses is the object's fault. Anything else is the store's. */
static bool is_refusal(const struct error *error)
{
    return error->kind != ERROR_INTERNAL && error->kind != ERROR_UNAVAILABLE;
}

/* A cluster that was deleted while it had jobs keeps them, and takes no more. */
static int keep_cordoned(struct source *source, const json_t *stored, struct error *error)
{
    log_warning("keeping %s %s, which was deleted on the attached cluster: %s",
                source->resource->kind, object_name(stored), error->message);
    json_auto_t *copy = json_deep_copy(stored);
    tree_set(copy, json_true(), "spec", "unschedulable");
    return store_write(source, WRITE_UPDATE, "", object_name(stored), copy, stored, error);
}

int import_deletion(struct source *source, const char *namespace, const char *name, const char *uid,
                    struct error *error)
{
    SCOPED_FREE char *key = link_key(namespace, name);
    const struct link *link = map_get(source->links, key);
    if (link && (!uid || text_equal(link->uid, uid)))
        link_destroy(map_remove(source->links, key));
    if (uid)
        tree_remove(source->warned, uid);
    SCOPED(object_release) struct object stored = {0};
    int found =
        objects_find(source->attach->objects, source->resource, namespace, name, &stored, error);
    if (found <= 0 || (uid && !text_equal(tree_string(stored.body, "metadata", "uid"), uid)))
        return found < 0 ? -1 : 0;
    if (store_write(source, WRITE_DELETE, namespace, name, NULL, NULL, error) == 0)
        return 0;
    if (!is_refusal(error))
        return -1;
    return text_equal(source->resource->kind, "WorkerCluster")
               ? keep_cordoned(source, stored.body, error)
               : 0;
}

/* What users own of the object, so that the echo of a write-back is known for no change. */
static json_t *user_content(const struct resource *resource, const json_t *object)
{
    json_t *content = json_deep_copy(object);
    import_strip(resource, content);
    if (resource->adapter) {
        adapter_set_suspended(resource->adapter, content, true);
        tree_remove(content, "metadata", "generation");
        tree_remove(content, "metadata", "annotations", ANNOTATION_CLUSTER);
        tree_remove(content, "metadata", "annotations", ANNOTATION_STALE_SINCE);
        tree_ensure(content, "metadata", "annotations");
    }
    return content;
}

/* An edit that crossed with a placement waits until the job does. The rest of it, such as a hold,
 * counts at once. Returns true if something was held back. */
static bool keep_placed_spec(json_t *content, const json_t *stored, const struct adapter *adapter)
{
    if (job_state_is_waiting(job_state_of(stored)))
        return false;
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

static bool same_uid(const json_t *left, const json_t *right)
{
    return text_equal(tree_string(left, "metadata", "uid"), tree_string(right, "metadata", "uid"));
}

static bool would_be_valid(const struct source *source, const json_t *content)
{
    json_auto_t *copy = json_deep_copy(content);
    struct error ignored;
    return resource_admit(source->resource, copy, NULL, NULL, &ignored) == 0;
}

/* Configuration that was made again unseen counts as an edit where it can, so that a cluster's jobs
 * outlive it. But making it again is also how a field that is immutable gets changed. */
static int create_or_update(struct link *link, json_t *content, const json_t *upstream,
                            const json_t *stored, struct error *error)
{
    struct source *source = link->source;
    const char *namespace = link->namespace;
    json_auto_t *anew = stored && !same_uid(stored, upstream) ? json_deep_copy(content) : NULL;
    if (store_write(source, stored ? WRITE_UPDATE : WRITE_CREATE, namespace, link->name, content,
                    upstream, error) == 0)
        return 0;
    if (!anew || !is_refusal(error) || !would_be_valid(source, anew) ||
        store_write(source, WRITE_DELETE, namespace, link->name, NULL, NULL, error) < 0)
        return -1;
    return store_write(source, WRITE_CREATE, namespace, link->name, anew, upstream, error);
}

static int write_content(struct link *link, json_t *content, const json_t *upstream,
                         const json_t *stored, struct error *error)
{
    struct source *source = link->source;
    const struct adapter *adapter = source->resource->adapter;
    if (stored && adapter && keep_placed_spec(content, stored, adapter))
        link->content = digest_of(NULL);
    if (create_or_update(link, content, upstream, stored, error) == 0)
        return 0;
    if (!is_refusal(error))
        return -1;
    SCOPED_FREE char *message = text_format(
        "Ferry %s: %s", stored ? "keeps the previous version" : "cannot use this", error->message);
    log_warning("%s %s: %s", source->resource->kind, link->name, message);
    events_warn(source->attach, upstream, "Invalid", message);
    return 0;
}

/* True if the stored job is not this one, or is from a backup taken before this one finished. */
static bool is_outdated(const struct source *source, const json_t *stored, const json_t *object)
{
    if (!stored || !source->resource->adapter)
        return false;
    if (!same_uid(stored, object))
        return true;
    return !source->settled && is_finished(source->resource, object) &&
           !job_state_is_finished(job_state_of(stored));
}

/* Makes the link for an object that has none, or leaves `*link` NULL if it is not to be imported.
 */
static int begin_link(struct source *source, const char *key, json_t *object, struct link **link,
                      struct error *error)
{
    const char *namespace = object_namespace(object);
    const char *name = object_name(object);
    SCOPED(object_release) struct object stored = {0};
    if (objects_find(source->attach->objects, source->resource, namespace, name, &stored, error) <
        0)
        return -1;
    bool same = same_uid(stored.body, object);
    bool outdated = is_outdated(source, stored.body, object);
    if (source->verifying && stored.body && (outdated || !same)) {
        tree_set(source->replacements, json_incref(object), key);
        return 0;
    }
    if (outdated && import_deletion(source, namespace, name, NULL, error) < 0)
        return -1;
    link_destroy(map_remove(source->links, key));
    if (same || !source->resource->adapter || should_take(source, object))
        *link = link_create(source, key, object);
    return 0;
}

int import_object(struct source *source, json_t *object, struct error *error)
{
    const char *uid = tree_string(object, "metadata", "uid");
    const char *namespace = object_namespace(object);
    if (tree_get(object, "metadata", "deletionTimestamp") &&
        !text_equal(source->resource->key, "namespaces"))
        return import_deletion(source, namespace, object_name(object), uid, error);

    SCOPED_FREE char *key = link_key(namespace, object_name(object));
    struct link *link = map_get(source->links, key);
    if (link && !text_equal(link->uid, uid))
        link = NULL;
    if (!link && begin_link(source, key, object, &link, error) < 0)
        return -1;
    if (!link)
        return 0;
    link->listed = source->lists;
    link->previous_version = link->version;
    link->version = version_of(object);

    json_auto_t *content = user_content(source->resource, object);
    struct digest digest = digest_of(content);
    if (!digest_equal(digest, link->content)) {
        link->content = digest;
        SCOPED(object_release) struct object stored = {0};
        if (objects_find(source->attach->objects, source->resource, namespace, link->name, &stored,
                         error) < 0 ||
            write_content(link, content, object, stored.body, error) < 0)
            return -1;
    }
    export_observe(link, object);
    return 0;
}
