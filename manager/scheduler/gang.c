#include "manager/scheduler/gang.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/taints.h"

static struct topology read_topology(struct gang *demand, const json_t *owner)
{
    const char *level = tree_string(owner, "topology", "level");
    struct topology topology = {*level ? level : NULL, tree_is_true(owner, "topology", "required")};
    if (topology.level && !topology.required)
        demand->prefers_topology = true;
    return topology;
}

static void read_requests(struct pod_set *set, const json_t *requests)
{
    set->requests = memory_allocate_array(json_object_size(requests) + 1, sizeof(struct request));
    TREE_EACH_MEMBER (resource, quantity, requests) {
        int64_t amount = quantity_amount(resource, quantity);
        if (amount > 0 && !text_equal(resource, "pods"))
            set->requests[set->request_count++] = (struct request){resource, amount};
    }
    set->requests[set->request_count++] = (struct request){"pods", 1};
}

static char *describe_constraints(const struct pod_set *set)
{
    const json_t *source = set->source;
    json_auto_t *key =
        json_pack("[s,O?,O?,O,O?,O?]", set->name, tree_get(source, "nodeSelector"),
                  tree_get(source, "tolerations"), set->implied_tolerations,
                  tree_get(source, "nodeSelectorTerms"), tree_get(source, "runtimeClass"));
    return tree_dump_canonical(key);
}

void gang_read(struct gang *demand, const json_t *shape)
{
    const json_t *sources = tree_get(shape, "podSets");
    *demand =
        (struct gang){.count = json_array_size(sources), .elastic = tree_is_true(shape, "elastic")};
    demand->pod_sets = memory_allocate_array(demand->count + 1, sizeof(struct pod_set));
    demand->topology = read_topology(demand, shape);
    TREE_EACH_ITEM (source, sources) {
        struct pod_set *set = &demand->pod_sets[source_index];
        set->source = source;
        set->name = tree_string(source, "name");
        set->count = tree_integer(source, 0, "count");
        set->minimum = (int64_t)tally_min(set->count, tree_integer(source, set->count, "minCount"));
        if (demand->elastic) {
            int64_t limit = tree_integer(source, 0, "shrinkLimit");
            set->minimum = (int64_t)tally_min(set->count, tally_max(set->minimum, limit));
        }
        set->topology = read_topology(demand, source);
        read_requests(set, tree_get(source, "requests"));
        set->implied_tolerations = taints_implied_tolerations(set);
        set->constraints = describe_constraints(set);
        demand->full_size = (int64_t)tally_max(demand->full_size, set->count - set->minimum);
    }
}

void gang_release(struct gang *demand)
{
    for (size_t i = 0; i < demand->count; i++) {
        free(demand->pod_sets[i].requests);
        json_decref(demand->pod_sets[i].implied_tolerations);
        free(demand->pod_sets[i].constraints);
    }
    free(demand->pod_sets);
}

int64_t gang_pods(const struct gang *demand, size_t pod_set, int64_t size)
{
    const struct pod_set *set = &demand->pod_sets[pod_set];
    if (size >= demand->full_size)
        return set->count;
    return set->minimum + (int64_t)((tally)(set->count - set->minimum) * size / demand->full_size);
}

int64_t gang_charged_pods(const struct gang *demand, size_t pod_set, int64_t size)
{
    return gang_pods(demand, pod_set, demand->elastic ? size : demand->full_size);
}
