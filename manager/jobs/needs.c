#include "manager/jobs/needs.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/parts.h"
#include "schema/protocol.h"

bool needs_cover(const struct resource *resource)
{
    return text_equal(resource->key, "configmaps") || text_equal(resource->key, "secrets");
}

bool needs_is_copyable(const json_t *object)
{
    return text_equal(tree_string(object, "metadata", "labels", LABEL_COPY), "true");
}

/* Returns 1 if this is a stored object that may be copied. */
static int find_copyable(struct jobs *jobs, const char *kind, const char *namespace,
                         const char *name, struct object *object, struct error *error)
{
    const struct resource *resource = resource_by_kind("v1", kind);
    if (!resource || !needs_cover(resource))
        return 0;
    int found = objects_find(jobs->objects, resource, namespace, name, object, error);
    return found > 0 ? needs_is_copyable(object->body) : found;
}

static void exempt(struct need *need, const char *cluster)
{
    need->exempt_clusters = memory_resize(need->exempt_clusters, need->exempt_cluster_count + 1,
                                          sizeof *need->exempt_clusters);
    need->exempt_clusters[need->exempt_cluster_count++] = text_copy(cluster);
}

/* A cluster's overrides may put, say, a volume of its own in place of the job's. Overrides that
 * cannot be applied are reported when the job is placed. */
static void note_exemptions(struct jobs *jobs, const json_t *manifest, const json_t *related,
                            struct needs *needs)
{
    MAP_EACH (struct cluster_facts, cluster, jobs->clusters) {
        SCOPED(needs_release) struct needs there = {0};
        struct error ignored;
        if (!cluster->overrides ||
            adapter_references_with(adapter_of(manifest), manifest, related, cluster->overrides,
                                    &there, &ignored) < 0)
            continue;
        for (struct need *need = needs->items; need < needs->items + needs->count; need++)
            if (!needs_find(&there, need->kind, need->name))
                exempt(need, cluster->name);
    }
}

int needs_work_out(struct jobs *jobs, const json_t *manifest, const json_t *related,
                   struct needs *needs, struct error *error)
{
    struct error ignored; /* the demand has the same fault, and reports it */
    if (adapter_references(adapter_of(manifest), manifest, related, needs, &ignored) < 0 ||
        needs->count == 0)
        return 0;
    for (struct need *need = needs->items; need < needs->items + needs->count; need++) {
        SCOPED(object_release) struct object object = {0};
        int copied =
            find_copyable(jobs, need->kind, object_namespace(manifest), need->name, &object, error);
        if (copied < 0)
            return -1;
        need->copied = copied;
    }
    note_exemptions(jobs, manifest, related, needs);
    return 0;
}

/* Only the content travels: annotations such as kubectl's can repeat a Secret's values. */
static json_t *make_copy(const struct jobs *jobs, const json_t *object)
{
    static const char *const members[] = {"apiVersion", "kind", "type", "data", "binaryData"};
    json_t *copy = json_pack("{s{ss ss s{ss ss}}}", "metadata", "name", object_name(object),
                             "namespace", object_namespace(object), "labels", LABEL_COPIED, "true",
                             LABEL_MANAGER, jobs->manager_id);
    tree_set(copy,
             json_sprintf("%s/%s", tree_string(object, "metadata", "uid"),
                          tree_string(object, "metadata", "resourceVersion")),
             "metadata", "annotations", ANNOTATION_COPY_OF);
    for (size_t index = 0; index < COUNT_OF(members); index++)
        tree_set(copy, json_incref(tree_get(object, members[index])), members[index]);
    return copy;
}

struct gathering {
    struct jobs *jobs;
    const char *namespace;
    json_t *copies;
    size_t size; /* past the limit, the last copy was left out */
};

/* Returns 1 if it added a copy. */
static int gather(struct gathering *gathering, const char *kind, const char *name,
                  struct error *error)
{
    SCOPED(object_release) struct object object = {0};
    int found = find_copyable(gathering->jobs, kind, gathering->namespace, name, &object, error);
    if (found <= 0)
        return found;
    json_auto_t *copy = make_copy(gathering->jobs, object.body);
    gathering->size += json_dumpb(copy, NULL, 0, JSON_COMPACT);
    return gathering->size <= PROTOCOL_COPIES_BYTES &&
           json_array_append(gathering->copies, copy) == 0;
}

int needs_choose_copies(struct jobs *jobs, const json_t *manifest, const json_t *related,
                        struct placement *placement, struct error *error)
{
    SCOPED(needs_release) struct needs needs = {0};
    if (adapter_references_with(adapter_of(manifest), manifest, related, placement->overrides,
                                &needs, error) < 0)
        return -1;
    json_auto_t *copies = json_array();
    struct gathering gathering = {jobs, object_namespace(manifest), copies, 0};
    for (size_t index = 0; index < needs.count; index++) {
        const struct need *need = &needs.items[index];
        int added = gather(&gathering, need->kind, need->name, error);
        if (gathering.size > PROTOCOL_COPIES_BYTES)
            return error_set(
                error, ERROR_TOO_LARGE,
                "its ConfigMaps and Secrets are more than the %d MiB that can go with a job",
                PROTOCOL_COPIES_BYTES / (1024 * 1024));
        if (added < 0)
            return -1;
        if (!added)
            continue;
        placement->copies =
            memory_resize(placement->copies, placement->copy_count + 1, sizeof *placement->copies);
        placement->copies[placement->copy_count++] =
            (struct placement_copy){text_copy(need->kind), text_copy(need->name)};
    }
    return 0;
}

json_t *needs_read_copies(struct jobs *jobs, const struct attempt_row *attempt, struct error *error)
{
    const struct placement *placement = &attempt->placement;
    json_auto_t *copies = json_array();
    struct gathering gathering = {jobs, attempt->namespace, copies, 0};
    for (size_t index = 0; index < placement->copy_count && gathering.size <= PROTOCOL_COPIES_BYTES;
         index++)
        if (gather(&gathering, placement->copies[index].kind, placement->copies[index].name,
                   error) < 0)
            return NULL;
    return TAKE(copies);
}
