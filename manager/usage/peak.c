#include "manager/usage/peak.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"

void peak_release(struct peak *peak)
{
    free(peak->items);
    *peak = (struct peak){0};
}

static struct peak_item *item_of(struct peak *peak, const char *flavor, const char *resource)
{
    for (struct peak_item *item = peak->items; item && item < peak->items + peak->count; item++)
        if (text_equal(item->resource, resource) && text_equal(item->flavor, flavor))
            return item;
    peak->items =
        memory_reserve(peak->items, &peak->capacity, peak->count + 1, sizeof *peak->items);
    peak->items[peak->count] = (struct peak_item){.flavor = flavor, .resource = resource};
    return &peak->items[peak->count++];
}

/* An adopted placement comes from a stamp, which may hold any numbers. */
static int64_t add_times(int64_t sum, int64_t amount, int64_t times)
{
    int64_t product = 0;
    bool overflows = __builtin_mul_overflow(amount, times, &product) ||
                     __builtin_add_overflow(sum, product, &sum);
    return overflows ? INT64_MAX : sum;
}

static void add_pods(struct peak *peak, const char *flavor, const struct resource_amount *request,
                     int64_t pods, struct stage_span stages)
{
    if (request->amount <= 0 || pods <= 0)
        return;
    struct peak_item *item = item_of(peak, flavor, request->resource);
    for (int32_t stage = stages.first; stage <= stages.last; stage++) {
        item->by_stage[stage] = add_times(item->by_stage[stage], request->amount, pods);
        if (item->by_stage[stage] > item->amount)
            item->amount = item->by_stage[stage];
    }
}

static const char *flavor_of(const struct pod_set_placement *set, const char *resource)
{
    for (size_t index = 0; index < set->flavor_count; index++)
        if (text_equal(set->flavors[index].resource, resource))
            return set->flavors[index].flavor;
    return "";
}

void peak_add_placement(struct peak *peak, const struct placement *placement)
{
    for (size_t index = 0; index < placement->pod_set_count; index++) {
        const struct pod_set_placement *set = &placement->pod_sets[index];
        for (size_t next = 0; next < set->requests.count; next++) {
            const struct resource_amount *request = &set->requests.items[next];
            add_pods(peak, flavor_of(set, request->resource), request,
                     pod_set_placement_charged(set), set->stages);
        }
    }
}

void peak_add_demand(struct peak *peak, const struct demand *demand)
{
    for (size_t index = 0; index < demand->pod_set_count; index++) {
        const struct pod_set_demand *set = &demand->pod_sets[index];
        for (size_t next = 0; next < set->requests.count; next++)
            add_pods(peak, "", &set->requests.items[next], set->count, set->stages);
    }
}

json_t *peak_encode(const struct peak *peak)
{
    json_t *amounts = json_object();
    for (size_t index = 0; index < peak->count; index++) {
        const struct peak_item *item = &peak->items[index];
        amounts_set(amounts, item->resource,
                    add_times(amounts_get(amounts, item->resource), item->amount, 1));
    }
    return amounts;
}

json_t *peak_encode_placement(const struct placement *placement)
{
    SCOPED(peak_release) struct peak peak = {0};
    peak_add_placement(&peak, placement);
    return peak_encode(&peak);
}
