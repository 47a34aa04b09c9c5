#include "manager/dispatch/needs.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/clusters.h"
#include "manager/dispatch/record.h"
#include "schema/protocol.h"

bool needs_cover(const struct resource *resource)
{
    return text_equal(resource->key, "configmaps") || text_equal(resource->key, "secrets");
}

static bool is_copyable(const json_t *object)
{
    return text_equal(tree_string(object, "metadata", "labels", LABEL_COPY), "true");
}

/* Returns 1 if the reference names a stored object that may be copied. */
static int find_copyable(struct dispatch *dispatch, const char *namespace, const json_t *reference,
                         struct object *object, struct error *error)
{
    const struct resource *resource = resource_by_kind("v1", tree_string(reference, "kind"));
    if (!resource || !needs_cover(resource))
        return 0;
    int found = objects_find(dispatch->objects, resource, namespace, tree_string(reference, "name"),
                             object, error);
    return found > 0 ? is_copyable(object->body) : found;
}

static const json_t *find_reference(const json_t *references, const char *kind, const char *name)
{
    TREE_EACH_ITEM (reference, references)
        if (text_equal(tree_string(reference, "name"), name) &&
            text_equal(tree_string(reference, "kind"), kind))
            return reference;
    return NULL;
}

/* A cluster's overrides may put, say, a volume of its own in place of the job's. */
static void note_exceptions(struct dispatch *dispatch, const json_t *job, const json_t *related,
                            json_t *needs)
{
    MAP_EACH (struct cluster, cluster, dispatch->clusters) {
        if (!cluster->overrides)
            continue;
        struct error found_when_placed;
        json_auto_t *there = adapter_references_with(adapter_of(job), job, related,
                                                     cluster->overrides, &found_when_placed);
        TREE_EACH_ITEM (need, needs)
            if (there &&
                !find_reference(there, tree_string(need, "kind"), tree_string(need, "name")))
                tree_set(need, json_true(), "except", cluster->name);
    }
}

int needs_describe(struct dispatch *dispatch, const json_t *job, const json_t *related,
                   json_t *shape, struct error *error)
{
    struct error blocks_the_shape;
    json_auto_t *needs = adapter_references(adapter_of(job), job, related, &blocks_the_shape);
    if (json_array_size(needs) == 0)
        return 0;
    TREE_EACH_ITEM (need, needs) {
        SCOPED(object_release) struct object object = {0};
        int copied = find_copyable(dispatch, object_namespace(job), need, &object, error);
        if (copied < 0)
            return -1;
        tree_set(need, copied ? json_true() : NULL, "copied");
    }
    note_exceptions(dispatch, job, related, needs);
    tree_set(shape, TAKE(needs), "needs");
    return 0;
}

/* Only the content travels: annotations such as kubectl's can repeat a Secret's values. */
static json_t *make_copy(const struct dispatch *dispatch, const json_t *object)
{
    static const char *const members[] = {"apiVersion", "kind", "type", "data", "binaryData"};
    json_t *copy = json_pack("{s{ss ss s{ss ss}}}", "metadata", "name", object_name(object),
                             "namespace", object_namespace(object), "labels", LABEL_COPIED, "true",
                             LABEL_MANAGER, dispatch->manager_id);
    tree_set(copy,
             json_sprintf("%s/%s", tree_string(object, "metadata", "uid"),
                          tree_string(object, "metadata", "resourceVersion")),
             "metadata", "annotations", ANNOTATION_COPY_OF);
    for (size_t index = 0; index < COUNT_OF(members); index++)
        tree_set(copy, json_incref(tree_get(object, members[index])), members[index]);
    return copy;
}

/* Appends a copy for each reference that has one. Returns 1 if it had to stop at the limit. */
static int gather(struct dispatch *dispatch, const char *namespace, const json_t *references,
                  json_t *copies, struct error *error)
{
    size_t size = 0;
    TREE_EACH_ITEM (reference, references) {
        SCOPED(object_release) struct object object = {0};
        int found = find_copyable(dispatch, namespace, reference, &object, error);
        if (found < 0)
            return -1;
        if (!found)
            continue;
        json_auto_t *copy = make_copy(dispatch, object.body);
        size += json_dumpb(copy, NULL, 0, JSON_COMPACT);
        if (size > PROTOCOL_COPIES_BYTES)
            return 1;
        json_array_append(copies, copy);
    }
    return 0;
}

int needs_choose_copies(struct dispatch *dispatch, const json_t *job, const json_t *related,
                        const json_t *shape, json_t *placement, struct error *error)
{
    const json_t *overrides = tree_get(placement, "overrides");
    if (!tree_get(shape, "needs") && !overrides)
        return 0;
    json_auto_t *references =
        adapter_references_with(adapter_of(job), job, related, overrides, error);
    json_auto_t *copies = json_array();
    int result =
        references ? gather(dispatch, object_namespace(job), references, copies, error) : -1;
    if (result > 0)
        return error_set(
            error, ERROR_TOO_LARGE,
            "its ConfigMaps and Secrets are more than the %d MiB that can go with a job",
            PROTOCOL_COPIES_BYTES / (1024 * 1024));
    json_auto_t *names = json_array();
    TREE_EACH_ITEM (copy, copies)
        json_array_append_new(names, json_pack("{ss ss}", "kind", tree_string(copy, "kind"), "name",
                                               object_name(copy)));
    tree_set(placement, json_array_size(names) > 0 ? TAKE(names) : NULL, "copies");
    return result;
}

int needs_add_copies(struct dispatch *dispatch, const json_t *placement, json_t *order,
                     struct error *error)
{
    const json_t *names = tree_get(placement, "copies");
    if (!names)
        return 0;
    json_t *copies = json_array();
    tree_set(order, copies, "copies");
    return gather(dispatch, tree_string(order, "namespace"), names, copies, error) < 0 ? -1 : 0;
}

struct change_of_need {
    const json_t *object;
    bool copied;
};

/* A blocked job may be waiting for its copies to shrink. */
static bool is_affected(const json_t *shape, const void *context)
{
    const struct change_of_need *change = context;
    const json_t *need = find_reference(
        tree_get(shape, "needs"), tree_string(change->object, "kind"), object_name(change->object));
    return need && text_equal(tree_string(shape, "namespace"), object_namespace(change->object)) &&
           (tree_is_true(need, "copied") != change->copied || tree_get(shape, "blocked"));
}

int needs_follow_write(struct dispatch *dispatch, const struct write *write, struct error *error)
{
    const json_t *object = write->object.body;
    struct change_of_need change = {object,
                                    write->request->verb != WRITE_DELETE && is_copyable(object)};
    return record_reshape_if(dispatch, is_affected, &change, error);
}

static bool may_depend_on_overrides(const json_t *shape, const void *context)
{
    (void)context;
    return tree_get(shape, "needs") || tree_get(shape, "blocked");
}

int needs_follow_overrides(struct dispatch *dispatch, struct error *error)
{
    return record_reshape_if(dispatch, may_depend_on_overrides, NULL, error);
}
