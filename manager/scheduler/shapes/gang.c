#include "manager/scheduler/shapes/gang.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/separation.h"

static bool is_preferred(const struct topology_request *topology)
{
    return topology->level && !topology->required;
}

bool gang_counts_request(const struct resource_amount *request)
{
    return request->amount > 0 && !text_equal(request->resource, "pods");
}

static void read_requests(struct pod_set *set, const struct requests *requests)
{
    set->requests = memory_allocate_array(requests->count + 1, sizeof(*set->requests));
    for (size_t i = 0; i < requests->count; i++)
        if (gang_counts_request(&requests->items[i]))
            set->requests[set->request_count++] =
                (struct pod_request){requests->items[i].resource, requests->items[i].amount};
    set->requests[set->request_count++] = (struct pod_request){"pods", 1};
}

void gang_read(struct gang *gang, const struct demand *demand)
{
    *gang = (struct gang){
        .pod_sets = memory_allocate_array(demand->pod_set_count + 1, sizeof(struct pod_set)),
        .count = demand->pod_set_count,
        .topology = &demand->topology,
        .stages = STAGES_NONE,
        .elastic = demand->elastic,
        .prefers_topology = is_preferred(&demand->topology)};
    for (size_t i = 0; i < gang->count; i++) {
        const struct pod_set_demand *source = &demand->pod_sets[i];
        struct pod_set *set = &gang->pod_sets[i];
        tally fewest = tally_max(source->minimum_count, gang->elastic ? source->shrink_limit : 0);
        set->source = source;
        set->bit = separation_bit(i);
        stages_add(&gang->stages, source->stages);
        set->minimum = (int64_t)tally_min(source->count, fewest);
        read_requests(set, &source->requests);
        gang->prefers_topology = gang->prefers_topology || is_preferred(&source->topology);
        gang_raise(gang, i, source->count);
    }
}

void gang_raise(struct gang *gang, size_t pod_set, int64_t most)
{
    struct pod_set *set = &gang->pod_sets[pod_set];
    set->most = most;
    gang->full_size = (int64_t)tally_max(gang->full_size, most - set->minimum);
}

void gang_release(struct gang *gang)
{
    for (size_t i = 0; i < gang->count; i++)
        free(gang->pod_sets[i].requests);
    free(gang->pod_sets);
}

int64_t gang_pods(const struct gang *gang, size_t pod_set, int64_t size)
{
    const struct pod_set *set = &gang->pod_sets[pod_set];
    int64_t count = set->most;
    if (size >= gang->full_size)
        return count;
    return set->minimum + (int64_t)((tally)(count - set->minimum) * size / gang->full_size);
}

int64_t gang_charged_pods(const struct gang *gang, size_t pod_set, int64_t size)
{
    return gang_pods(gang, pod_set, gang->elastic ? size : gang->full_size);
}
