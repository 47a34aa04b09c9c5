#include "common/model/shape.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/members.h"

static void release_need(struct need *need)
{
    free(need->kind);
    free(need->name);
    for (size_t index = 0; index < need->exempt_cluster_count; index++)
        free(need->exempt_clusters[index]);
    free(need->exempt_clusters);
}

static struct need copy_need(const struct need *need)
{
    struct need copy = *need;
    copy.kind = text_copy(need->kind);
    copy.name = text_copy(need->name);
    copy.exempt_clusters = member_allocate_items(copy.exempt_cluster_count, sizeof(char *));
    for (size_t index = 0; index < copy.exempt_cluster_count; index++)
        copy.exempt_clusters[index] = text_copy(need->exempt_clusters[index]);
    return copy;
}

static json_t *encode_need(const struct need *need)
{
    json_t *encoded = json_object();
    member_put_text(encoded, "kind", need->kind);
    member_put_text(encoded, "name", need->name);
    member_put_flag(encoded, "optional", need->optional);
    member_put_flag(encoded, "copied", need->copied);
    for (size_t index = 0; index < need->exempt_cluster_count; index++)
        tree_set(encoded, json_true(), "except", need->exempt_clusters[index]);
    return encoded;
}

static struct need decode_need(const json_t *encoded)
{
    const json_t *exempt = tree_get(encoded, "except");
    struct need need = {
        .kind = member_name(encoded, "kind"),
        .name = member_name(encoded, "name"),
        .optional = tree_is_true(encoded, "optional"),
        .copied = tree_is_true(encoded, "copied"),
        .exempt_clusters = member_allocate_items(json_object_size(exempt), sizeof(char *)),
    };
    TREE_EACH_MEMBER (cluster, unused, exempt)
        need.exempt_clusters[need.exempt_cluster_count++] = text_copy(cluster);
    return need;
}

void needs_release(struct needs *needs)
{
    for (size_t index = 0; index < needs->count; index++)
        release_need(&needs->items[index]);
    free(needs->items);
    *needs = (struct needs){0};
}

struct needs needs_copy(const struct needs *needs)
{
    struct needs copy = {member_allocate_items(needs->count, sizeof *copy.items), needs->count};
    for (size_t index = 0; index < copy.count; index++)
        copy.items[index] = copy_need(&needs->items[index]);
    return copy;
}

json_t *needs_encode(const struct needs *needs)
{
    json_t *encoded = json_array();
    for (size_t index = 0; index < needs->count; index++)
        json_array_append_new(encoded, encode_need(&needs->items[index]));
    return encoded;
}

struct needs needs_decode(const json_t *encoded)
{
    struct needs needs = {.items =
                              member_allocate_items(json_array_size(encoded), sizeof *needs.items)};
    TREE_EACH_ITEM (need, encoded)
        needs.items[needs.count++] = decode_need(need);
    return needs;
}

const struct need *needs_find(const struct needs *needs, const char *kind, const char *name)
{
    for (size_t index = 0; index < needs->count; index++)
        if (text_equal(needs->items[index].name, name) &&
            text_equal(needs->items[index].kind, kind))
            return &needs->items[index];
    return NULL;
}

void shape_release(struct shape *shape)
{
    demand_release(&shape->demand);
    free(shape->kind);
    free(shape->namespace);
    free(shape->queue);
    free(shape->workload_priority_class);
    free(shape->cluster_selector);
    needs_release(&shape->needs);
    *shape = (struct shape){0};
}

struct shape shape_copy(const struct shape *shape)
{
    return (struct shape){
        .demand = demand_copy(&shape->demand),
        .kind = text_copy(shape->kind),
        .namespace = text_copy(shape->namespace),
        .queue = text_copy(shape->queue),
        .workload_priority_class = text_copy(shape->workload_priority_class),
        .cluster_selector = text_copy(shape->cluster_selector),
        .needs = needs_copy(&shape->needs),
    };
}

json_t *shape_encode(const struct shape *shape)
{
    json_t *encoded = demand_encode(&shape->demand);
    if (shape->needs.count > 0)
        member_put(encoded, "needs", needs_encode(&shape->needs));
    member_put_text(encoded, "kind", shape->kind);
    member_put_text(encoded, "namespace", shape->namespace);
    member_put_text(encoded, "queue", shape->queue);
    member_put_text(encoded, "workloadPriorityClass", shape->workload_priority_class);
    member_put_text(encoded, "clusterSelector", shape->cluster_selector);
    return encoded;
}

struct shape shape_decode(const json_t *encoded)
{
    return (struct shape){
        .demand = demand_decode(encoded),
        .kind = member_text(encoded, "kind"),
        .namespace = member_text(encoded, "namespace"),
        .queue = member_text(encoded, "queue"),
        .workload_priority_class = member_text(encoded, "workloadPriorityClass"),
        .cluster_selector = member_text(encoded, "clusterSelector"),
        .needs = needs_decode(tree_get(encoded, "needs")),
    };
}
