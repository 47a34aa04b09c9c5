#include "common/model/demand.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/quantity.h"
#include "common/model/members.h"
#include "common/model/separation.h"

void requests_release(struct requests *requests)
{
    for (size_t index = 0; index < requests->count; index++)
        free(requests->items[index].resource);
    free(requests->items);
    *requests = (struct requests){0};
}

struct requests requests_copy(const struct requests *requests)
{
    struct requests copy = {member_allocate_items(requests->count, sizeof *copy.items),
                            requests->count};
    for (size_t index = 0; index < copy.count; index++)
        copy.items[index] = (struct resource_amount){text_copy(requests->items[index].resource),
                                                     requests->items[index].amount};
    return copy;
}

static const struct resource_amount *find_amount(const struct requests *requests,
                                                 const char *resource)
{
    for (size_t index = 0; index < requests->count; index++)
        if (strcmp(requests->items[index].resource, resource) == 0)
            return &requests->items[index];
    return NULL;
}

bool requests_equal(const struct requests *left, const struct requests *right)
{
    if (left->count != right->count)
        return false;
    for (size_t index = 0; index < left->count; index++) {
        const struct resource_amount *item = &left->items[index];
        const struct resource_amount *other = &right->items[index];
        if (strcmp(item->resource, other->resource) != 0)
            other = find_amount(right, item->resource);
        if (!other || other->amount != item->amount)
            return false;
    }
    return true;
}

int64_t requests_amount(const struct requests *requests, const char *resource)
{
    const struct resource_amount *item = find_amount(requests, resource);
    return item ? item->amount : 0;
}

json_t *requests_encode(const struct requests *requests)
{
    json_t *encoded = json_object();
    for (size_t index = 0; index < requests->count; index++) {
        const struct resource_amount *item = &requests->items[index];
        json_object_set_new(
            encoded, item->resource,
            json_string_nocheck(quantity_format(item->resource, item->amount).text));
    }
    return encoded;
}

struct requests requests_decode(const json_t *encoded)
{
    struct requests requests = {
        .items = member_allocate_items(json_object_size(encoded), sizeof *requests.items)};
    TREE_EACH_MEMBER (resource, quantity, encoded)
        requests.items[requests.count++] =
            (struct resource_amount){text_copy(resource), quantity_amount(resource, quantity)};
    return requests;
}

static json_t *encode_topology(const struct topology_request *topology)
{
    if (!topology->level)
        return NULL;
    json_t *encoded = json_object();
    member_put_text(encoded, "level", topology->level);
    member_put(encoded, "required", json_boolean(topology->required));
    return encoded;
}

static struct topology_request decode_topology(const json_t *holder)
{
    const json_t *encoded = json_object_get(holder, "topology");
    return (struct topology_request){member_text(encoded, "level"),
                                     tree_is_true(encoded, "required")};
}

void stage_span_put(json_t *pod_set, struct stage_span span)
{
    if (span.last > 0)
        member_put(pod_set, "stages", json_pack("[ii]", span.first, span.last));
}

struct stage_span stage_span_read(const json_t *pod_set)
{
    const json_t *ends = json_object_get(pod_set, "stages");
    int64_t first = member_as_count(json_array_get(ends, 0), 0);
    int64_t last = member_as_count(json_array_get(ends, 1), 0);
    return first <= last && last < STAGE_LIMIT ? (struct stage_span){(int32_t)first, (int32_t)last}
                                               : (struct stage_span){0};
}

static void release_pod_set(struct pod_set_demand *set)
{
    free(set->name);
    requests_release(&set->requests);
    json_decref(set->node_selector);
    json_decref(set->tolerations);
    json_decref(set->node_selector_terms);
    free(set->runtime_class);
    free(set->topology.level);
    free(set->pod_priority_class);
    separation_destroy(set->separation);
}

static struct pod_set_demand copy_pod_set(const struct pod_set_demand *set)
{
    struct pod_set_demand copy = *set;
    copy.name = text_copy(set->name);
    copy.requests = requests_copy(&set->requests);
    json_incref(copy.node_selector);
    json_incref(copy.tolerations);
    json_incref(copy.node_selector_terms);
    copy.runtime_class = text_copy(set->runtime_class);
    copy.topology.level = text_copy(set->topology.level);
    copy.pod_priority_class = text_copy(set->pod_priority_class);
    copy.separation = separation_copy(set->separation);
    return copy;
}

static json_t *encode_pod_set(const struct pod_set_demand *set)
{
    json_t *encoded = json_object();
    member_put_text(encoded, "name", set->name);
    member_put(encoded, "count", json_integer(set->count));
    member_put(encoded, "minCount", json_integer(set->minimum_count));
    member_put(encoded, "requests", requests_encode(&set->requests));
    member_put(encoded, "nodeSelector", json_incref(set->node_selector));
    member_put(encoded, "tolerations", json_incref(set->tolerations));
    member_put(encoded, "nodeSelectorTerms", json_incref(set->node_selector_terms));
    member_put_text(encoded, "runtimeClass", set->runtime_class);
    member_put(encoded, "topology", encode_topology(&set->topology));
    member_put_nonzero(encoded, "shrinkLimit", set->shrink_limit);
    member_put_nonzero(encoded, "growthLimit", set->growth_limit);
    member_put_flag(encoded, "startsLater", set->starts_later);
    member_put_flag(encoded, "scalesItself", set->scales_itself);
    stage_span_put(encoded, set->stages);
    member_put(encoded, "separation", separation_encode(set->separation));
    member_put_flag(encoded, "neverPreempts", set->never_preempts);
    member_put_flag(encoded, "evictsNobody", set->evicts_nobody);
    member_put_text(encoded, "podPriorityClass", set->pod_priority_class);
    return encoded;
}

static struct pod_set_demand decode_pod_set(const json_t *encoded)
{
    int64_t count = member_as_count(tree_get(encoded, "count"), 0);
    return (struct pod_set_demand){
        .name = member_name(encoded, "name"),
        .count = count,
        .minimum_count = member_as_count(tree_get(encoded, "minCount"), count),
        .shrink_limit = member_as_count(tree_get(encoded, "shrinkLimit"), 0),
        .requests = requests_decode(tree_get(encoded, "requests")),
        .node_selector = member_document(encoded, "nodeSelector", JSON_OBJECT),
        .tolerations = member_document(encoded, "tolerations", JSON_ARRAY),
        .node_selector_terms = member_document(encoded, "nodeSelectorTerms", JSON_ARRAY),
        .runtime_class = member_text(encoded, "runtimeClass"),
        .topology = decode_topology(encoded),
        .pod_priority_class = member_text(encoded, "podPriorityClass"),
        .never_preempts = tree_is_true(encoded, "neverPreempts"),
        .evicts_nobody = tree_is_true(encoded, "evictsNobody"),
        .starts_later = tree_is_true(encoded, "startsLater"),
        .growth_limit = member_as_count(tree_get(encoded, "growthLimit"), 0),
        .scales_itself = tree_is_true(encoded, "scalesItself"),
        .stages = stage_span_read(encoded),
        .separation = separation_decode(tree_get(encoded, "separation")),
    };
}

void demand_release(struct demand *demand)
{
    for (size_t index = 0; index < demand->pod_set_count; index++)
        release_pod_set(&demand->pod_sets[index]);
    free(demand->pod_sets);
    free(demand->topology.level);
    free(demand->priority_class);
    *demand = (struct demand){0};
}

struct demand demand_copy(const struct demand *demand)
{
    struct demand copy = *demand;
    copy.pod_sets = member_allocate_items(copy.pod_set_count, sizeof *copy.pod_sets);
    for (size_t index = 0; index < copy.pod_set_count; index++)
        copy.pod_sets[index] = copy_pod_set(&demand->pod_sets[index]);
    copy.topology.level = text_copy(demand->topology.level);
    copy.priority_class = text_copy(demand->priority_class);
    return copy;
}

json_t *demand_encode(const struct demand *demand)
{
    json_t *sets = json_array();
    for (size_t index = 0; index < demand->pod_set_count; index++)
        json_array_append_new(sets, encode_pod_set(&demand->pod_sets[index]));
    json_t *encoded = json_object();
    member_put(encoded, "podSets", sets);
    member_put(encoded, "topology", encode_topology(&demand->topology));
    member_put_flag(encoded, "elastic", demand->elastic);
    member_put_text(encoded, "priorityClass", demand->priority_class);
    if (demand->has_active_deadline)
        member_put(encoded, "activeDeadlineSeconds", json_integer(demand->active_deadline_seconds));
    return encoded;
}

struct demand demand_decode(const json_t *encoded)
{
    const json_t *sets = tree_get(encoded, "podSets");
    const json_t *deadline = tree_get(encoded, "activeDeadlineSeconds");
    struct demand demand = {
        .pod_sets = member_allocate_items(json_array_size(sets), sizeof *demand.pod_sets),
        .topology = decode_topology(encoded),
        .elastic = tree_is_true(encoded, "elastic"),
        .priority_class = member_text(encoded, "priorityClass"),
        .has_active_deadline = json_is_integer(deadline),
        .active_deadline_seconds = tree_as_integer(deadline, 0),
    };
    TREE_EACH_ITEM (set, sets)
        demand.pod_sets[demand.pod_set_count++] = decode_pod_set(set);
    return demand;
}
