#include "common/model/placement.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/members.h"
#include "common/model/separation.h"

static void release_pod_set(struct pod_set_placement *set)
{
    free(set->name);
    requests_release(&set->requests);
    for (size_t index = 0; index < set->flavor_count; index++) {
        free(set->flavors[index].resource);
        free(set->flavors[index].flavor);
    }
    free(set->flavors);
    json_decref(set->node_selector);
    json_decref(set->tolerations);
    for (size_t index = 0; index < set->node_count; index++)
        free(set->nodes[index].node);
    free(set->nodes);
    free(set->essential_pod);
    separation_destroy(set->separation);
}

static struct pod_set_placement copy_pod_set(const struct pod_set_placement *set)
{
    struct pod_set_placement copy = *set;
    copy.name = text_copy(set->name);
    copy.essential_pod = text_copy(set->essential_pod);
    copy.separation = separation_copy(set->separation);
    copy.requests = requests_copy(&set->requests);
    copy.flavors = member_allocate_items(copy.flavor_count, sizeof *copy.flavors);
    for (size_t index = 0; index < copy.flavor_count; index++)
        copy.flavors[index] = (struct flavor_choice){text_copy(set->flavors[index].resource),
                                                     text_copy(set->flavors[index].flavor)};
    json_incref(copy.node_selector);
    json_incref(copy.tolerations);
    copy.nodes = member_allocate_items(copy.node_count, sizeof *copy.nodes);
    for (size_t index = 0; index < copy.node_count; index++)
        copy.nodes[index] =
            (struct node_share){text_copy(set->nodes[index].node), set->nodes[index].pods};
    return copy;
}

static json_t *encode_pod_set(const struct pod_set_placement *set)
{
    json_t *flavors = json_object();
    for (size_t index = 0; index < set->flavor_count; index++)
        tree_set_string(flavors, set->flavors[index].flavor, set->flavors[index].resource);
    json_t *nodes = json_object();
    for (size_t index = 0; index < set->node_count; index++)
        json_object_set_new(nodes, set->nodes[index].node, json_integer(set->nodes[index].pods));

    json_t *encoded = json_object();
    member_put_text(encoded, "name", set->name);
    member_put(encoded, "count", json_integer(set->count));
    member_put(encoded, "minCount", json_integer(set->minimum_count));
    member_put(encoded, "requests", requests_encode(&set->requests));
    member_put_flag(encoded, "startsLater", set->starts_later);
    stage_span_put(encoded, set->stages);
    member_put(encoded, "separation", separation_encode(set->separation));
    member_put_flag(encoded, "resizable", set->resizable);
    member_put_nonzero(encoded, "grown", set->grown);
    member_put_nonzero(encoded, "released", set->released);
    member_put_nonzero(encoded, "leaving", set->leaving);
    member_put_nonzero(encoded, "completions", set->completions);
    member_put_text(encoded, "essentialPod", set->essential_pod);
    member_put(encoded, "flavors", flavors);
    member_put(encoded, "nodeSelector", json_incref(set->node_selector));
    member_put(encoded, "tolerations", json_incref(set->tolerations));
    member_put(encoded, "nodes", nodes);
    return encoded;
}

static int64_t decode_part(const json_t *encoded, const char *key, int64_t whole)
{
    int64_t part = member_as_count(json_object_get(encoded, key), 0);
    return part < whole ? part : whole;
}

static struct pod_set_placement decode_pod_set(const json_t *encoded)
{
    const json_t *flavors = tree_get(encoded, "flavors");
    const json_t *nodes = tree_get(encoded, "nodes");
    int64_t count = member_as_count(tree_get(encoded, "count"), 0);
    struct pod_set_placement set = {
        .name = member_name(encoded, "name"),
        .count = count,
        .minimum_count = member_as_count(tree_get(encoded, "minCount"), count),
        .requests = requests_decode(tree_get(encoded, "requests")),
        .flavors = member_allocate_items(json_object_size(flavors), sizeof *set.flavors),
        .starts_later = tree_is_true(encoded, "startsLater"),
        .node_selector = member_document(encoded, "nodeSelector", JSON_OBJECT),
        .tolerations = member_document(encoded, "tolerations", JSON_ARRAY),
        .nodes = member_allocate_items(json_object_size(nodes), sizeof *set.nodes),
        .stages = stage_span_read(encoded),
        .separation = separation_decode(tree_get(encoded, "separation")),
        .resizable = tree_is_true(encoded, "resizable"),
        .grown = decode_part(encoded, "grown", count),
        .released = decode_part(encoded, "released", count),
        .leaving = decode_part(encoded, "leaving", INT32_MAX - count),
        .completions = decode_part(encoded, "completions", INT32_MAX),
        .essential_pod = member_text(encoded, "essentialPod"),
    };
    TREE_EACH_MEMBER (resource, flavor, flavors)
        set.flavors[set.flavor_count++] =
            (struct flavor_choice){text_copy(resource), text_copy(tree_as_string(flavor))};
    TREE_EACH_MEMBER (node, pods, nodes)
        set.nodes[set.node_count++] =
            (struct node_share){text_copy(node), member_as_count(pods, 0)};
    return set;
}

void placement_release(struct placement *placement)
{
    free(placement->cluster);
    free(placement->cluster_queue);
    free(placement->namespace);
    free(placement->queue);
    free(placement->workload_priority_class);
    free(placement->priority_class);
    json_decref(placement->overrides);
    json_decref(placement->steering.preferred);
    json_decref(placement->steering.barred);
    for (size_t index = 0; index < placement->pod_set_count; index++)
        release_pod_set(&placement->pod_sets[index]);
    free(placement->pod_sets);
    for (size_t index = 0; index < placement->copy_count; index++) {
        free(placement->copies[index].kind);
        free(placement->copies[index].name);
    }
    free(placement->copies);
    free(placement->claims_owner);
    *placement = (struct placement){0};
}

struct placement placement_copy(const struct placement *placement)
{
    struct placement copy = *placement;
    copy.cluster = text_copy(placement->cluster);
    copy.cluster_queue = text_copy(placement->cluster_queue);
    copy.namespace = text_copy(placement->namespace);
    copy.queue = text_copy(placement->queue);
    copy.workload_priority_class = text_copy(placement->workload_priority_class);
    copy.priority_class = text_copy(placement->priority_class);
    json_incref(copy.overrides);
    json_incref(copy.steering.preferred);
    json_incref(copy.steering.barred);
    copy.pod_sets = member_allocate_items(copy.pod_set_count, sizeof *copy.pod_sets);
    for (size_t index = 0; index < copy.pod_set_count; index++)
        copy.pod_sets[index] = copy_pod_set(&placement->pod_sets[index]);
    copy.copies = member_allocate_items(copy.copy_count, sizeof *copy.copies);
    for (size_t index = 0; index < copy.copy_count; index++)
        copy.copies[index] = (struct placement_copy){text_copy(placement->copies[index].kind),
                                                     text_copy(placement->copies[index].name)};
    copy.claims_owner = text_copy(placement->claims_owner);
    return copy;
}

const struct pod_set_placement *placement_find_pod_set(const struct placement *placement,
                                                       const char *name)
{
    for (size_t index = 0; index < placement->pod_set_count; index++)
        if (text_equal(placement->pod_sets[index].name, name))
            return &placement->pod_sets[index];
    return NULL;
}

static json_t *encode_pod_sets(const struct placement *placement)
{
    json_t *sets = json_array();
    for (size_t index = 0; index < placement->pod_set_count; index++)
        json_array_append_new(sets, encode_pod_set(&placement->pod_sets[index]));
    return sets;
}

static json_t *encode_copies(const struct placement *placement)
{
    json_t *copies = json_array();
    for (size_t index = 0; index < placement->copy_count; index++) {
        json_t *copy = json_object();
        member_put_text(copy, "kind", placement->copies[index].kind);
        member_put_text(copy, "name", placement->copies[index].name);
        json_array_append_new(copies, copy);
    }
    return copies;
}

json_t *placement_encode(const struct placement *placement)
{
    bool is_orphan = !placement->cluster_queue;
    json_t *encoded = json_object();
    member_put_text(encoded, "cluster", placement->cluster);
    member_put_text(encoded, "clusterQueue", placement->cluster_queue);
    member_put_text(encoded, "namespace", placement->namespace);
    member_put_text(encoded, "queue", placement->queue);
    if (!is_orphan || placement->priority)
        member_put(encoded, "priority", json_integer(placement->priority));
    member_put_text(encoded, "workloadPriorityClass", placement->workload_priority_class);
    member_put_text(encoded, "priorityClass", placement->priority_class);
    if (!is_orphan || placement->pod_set_count > 0)
        member_put(encoded, "podSets", encode_pod_sets(placement));
    member_put(encoded, "overrides", json_incref(placement->overrides));
    member_put_nonzero(encoded, "generation", placement->generation);
    member_put(encoded, "runTime", run_time_encode(placement->run_time));
    member_put_nonzero(encoded, "expectedEnd", placement->expected_end);
    if (placement->copy_count > 0)
        member_put(encoded, "copies", encode_copies(placement));
    if (placement->claims_owner)
        tree_set_string(encoded, placement->claims_owner, "claims", "uid");
    member_put_nonzero(encoded, "skipped", placement->skipped_pods);
    member_put_nonzero(encoded, "stallTimeout", placement->stall_timeout);
    member_put_nonzero(encoded, "resizeInterval", placement->resize_interval);
    return encoded;
}

static int32_t decode_priority(const json_t *encoded)
{
    int64_t priority = tree_integer(encoded, 0, "priority");
    return priority < INT32_MIN ? INT32_MIN : priority > INT32_MAX ? INT32_MAX : (int32_t)priority;
}

struct placement placement_decode(const json_t *encoded)
{
    const json_t *sets = tree_get(encoded, "podSets");
    const json_t *copies = tree_get(encoded, "copies");
    struct placement placement = {
        .cluster = member_text(encoded, "cluster"),
        .cluster_queue = member_text(encoded, "clusterQueue"),
        .namespace = member_text(encoded, "namespace"),
        .queue = member_text(encoded, "queue"),
        .priority = decode_priority(encoded),
        .workload_priority_class = member_text(encoded, "workloadPriorityClass"),
        .priority_class = member_text(encoded, "priorityClass"),
        .overrides = member_document(encoded, "overrides", JSON_ARRAY),
        .pod_sets = member_allocate_items(json_array_size(sets), sizeof *placement.pod_sets),
        .generation = tree_integer(encoded, 0, "generation"),
        .run_time = run_time_decode(tree_get(encoded, "runTime")),
        .expected_end = tree_integer(encoded, 0, "expectedEnd"),
        .copies = member_allocate_items(json_array_size(copies), sizeof *placement.copies),
        .claims_owner = member_text(tree_get(encoded, "claims"), "uid"),
        .skipped_pods = tree_integer(encoded, 0, "skipped"),
        .stall_timeout = tree_integer(encoded, 0, "stallTimeout"),
        .resize_interval = tree_integer(encoded, 0, "resizeInterval"),
    };
    TREE_EACH_ITEM (set, sets)
        placement.pod_sets[placement.pod_set_count++] = decode_pod_set(set);
    TREE_EACH_ITEM (copy, copies)
        placement.copies[placement.copy_count++] =
            (struct placement_copy){member_name(copy, "kind"), member_name(copy, "name")};
    return placement;
}

int64_t placement_count_pods(const struct placement *placement)
{
    int64_t pods = 0;
    for (size_t index = 0; index < placement->pod_set_count; index++)
        pods += placement->pod_sets[index].count;
    return pods;
}
