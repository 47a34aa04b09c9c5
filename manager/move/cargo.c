#include "manager/move/cargo.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/store/attempt_table.h"
#include "manager/store/job_table.h"

static void add_id(struct cargo *cargo, int64_t id)
{
    cargo->ids = memory_reserve(cargo->ids, &cargo->capacity, cargo->count + 1, sizeof id);
    cargo->ids[cargo->count++] = id;
}

static int add_job(void *cargo, struct job_row *row, struct error *error)
{
    (void)error;
    add_id(cargo, row->origin_id);
    return 0;
}

static int add_kind(struct objects *objects, const struct resource *resource, struct cargo *cargo,
                    struct error *error)
{
    json_auto_t *listed = objects_list(objects, resource, NULL, error);
    TREE_EACH_ITEM (item, listed) {
        SCOPED(object_release) struct object object = {0};
        if (objects_require(objects, resource, object_namespace(item), object_name(item), &object,
                            error) < 0)
            return -1;
        add_id(cargo, object.id);
    }
    return listed ? 0 : -1;
}

int cargo_list(struct store *store, struct objects *objects, struct cargo *cargo,
               struct error *error)
{
    const struct resource *namespaces = resource_by_key("namespaces");
    if (add_kind(objects, namespaces, cargo, error) < 0)
        return -1;
    cargo->namespace_count = cargo->count;
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (resource != namespaces && !resource->adapter && upstream_holds(resource) &&
            add_kind(objects, resource, cargo, error) < 0)
            return -1;
    }
    return job_table_scan(store, add_job, cargo, error) < 0 ? -1 : 0;
}

void cargo_release(struct cargo *cargo)
{
    free(cargo->ids);
    *cargo = (struct cargo){0};
}

char *cargo_title(const struct object *object)
{
    const char *namespace = object_namespace(object->body);
    return text_format("%s %s%s%s", object->resource->kind, namespace, *namespace ? "/" : "",
                       object_name(object->body));
}

struct tally {
    const struct move_options *options;
    int count;
};

static void remark(struct tally *tally, const char *text)
{
    tally->options->remark(tally->options->context, text);
    tally->count++;
}

/* This also finds the pods of a job that has been deleted, which hold quota until they end. */
static int remark_if_charged(void *tally, struct attempt_row *row, struct error *error)
{
    (void)error;
    if (!row->life.charged)
        return 0;
    SCOPED_FREE char *text =
        text_format("%s %s/%s is on cluster %s; cordon that, and wait until the job has ended",
                    row->kind, row->namespace, row->name, row->cluster);
    remark(tally, text);
    return 0;
}

int cargo_check(struct store *store, struct objects *objects, const struct cargo *cargo,
                const struct move_options *options, struct error *error)
{
    struct tally tally = {.options = options};
    if (attempt_table_scan_owed(store, remark_if_charged, &tally, error) < 0)
        return -1;
    for (size_t index = 0; index < cargo->count; index++) {
        SCOPED(object_release) struct object object = {0};
        int found = objects_find_id(objects, cargo->ids[index], &object, error);
        if (found < 0)
            return -1;
        if (!found || upstream_holds(object.resource) || !object.resource->adapter)
            continue;
        SCOPED_FREE char *title = cargo_title(&object);
        SCOPED_FREE char *text = text_format(
            "%s has no managedBy field, so the cluster would run it too; delete it", title);
        remark(&tally, text);
    }
    return tally.count;
}

json_t *cargo_manifest(const struct object *object, const struct upstream *upstream)
{
    const struct resource *resource = object->resource;
    const json_t *stored = tree_get(object->body, "metadata");
    json_t *manifest = json_deep_copy(object->body);
    /* The rest is the server's, or names owners by UIDs that the cluster would take for gone. */
    tree_remove(manifest, "metadata");
    for (const char *const *key = TREE_PATH("name", "namespace", "labels", "annotations"); *key;
         key++)
        tree_set(manifest, json_deep_copy(tree_get(stored, *key)), "metadata", *key);
    tree_set_string(manifest, tree_string(stored, "uid"), "metadata", "annotations",
                    ANNOTATION_MOVED_FROM);
    tree_remove(manifest, "status");
    if (resource->adapter) {
        for (const char *const *key = TREE_PATH(ANNOTATIONS_OF_MANAGER); *key; key++)
            tree_remove(manifest, "metadata", "annotations", *key);
        tree_set_string(manifest, "true", "metadata", "labels", LABEL_MANAGED);
        adapter_set_managed_by(resource->adapter, manifest, MANAGED_BY);
        adapter_set_suspended(resource->adapter, manifest, true);
    }
    resource_convert(resource, manifest, upstream_version(upstream, resource));
    return manifest;
}
