#include "manager/what_if/trace.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/gpus.h"
#include "manager/usage/peak.h"

int64_t trace_count_gpus(const struct requests *requests)
{
    int64_t gpus = 0;
    for (size_t index = 0; index < requests->count; index++)
        if (gpus_include(requests->items[index].resource) &&
            __builtin_add_overflow(gpus, requests->items[index].amount, &gpus))
            return INT64_MAX;
    return gpus;
}

static int64_t count_peak_gpus(const struct peak *peak)
{
    int64_t gpus = 0;
    for (size_t index = 0; index < peak->count; index++)
        if (gpus_include(peak->items[index].resource))
            gpus += peak->items[index].amount;
    return gpus;
}

int64_t trace_count_placed_gpus(const struct placement *placement)
{
    SCOPED(peak_release) struct peak peak = {0};
    peak_add_placement(&peak, placement);
    return count_peak_gpus(&peak);
}

void trace_release(struct trace *trace)
{
    for (size_t index = 0; index < trace->job_count; index++)
        free(trace->jobs[index].name);
    for (size_t index = 0; index < trace->shape_count; index++)
        shape_release(&trace->shapes[index].shape);
    free(trace->jobs);
    free(trace->shapes);
    json_decref(trace->shape_indexes);
    *trace = (struct trace){0};
}

struct shape trace_plain_shape(int64_t pods, const json_t *requests)
{
    struct pod_set_demand *set = memory_allocate(sizeof *set);
    *set = (struct pod_set_demand){.name = text_copy("main"),
                                   .count = pods,
                                   .minimum_count = pods,
                                   .requests = requests_decode(requests)};
    return (struct shape){.demand = {set, .pod_set_count = 1}, .kind = text_copy(TRACE_KIND)};
}

size_t trace_add_shape(struct trace *trace, const struct shape *shape)
{
    json_auto_t *encoded = shape_encode(shape);
    SCOPED_FREE char *key = tree_dump_canonical(encoded);
    int64_t known = tree_integer(trace->shape_indexes, -1, key);
    if (known >= 0)
        return (size_t)known;
    if (!trace->shape_indexes)
        trace->shape_indexes = json_object();
    tree_set(trace->shape_indexes, json_integer((json_int_t)trace->shape_count), key);
    trace->shapes = memory_reserve(trace->shapes, &trace->shape_capacity, trace->shape_count + 1,
                                   sizeof *trace->shapes);
    SCOPED(peak_release) struct peak peak = {0};
    peak_add_demand(&peak, &shape->demand);
    trace->shapes[trace->shape_count] =
        (struct trace_shape){shape_copy(shape), count_peak_gpus(&peak)};
    return trace->shape_count++;
}

void trace_add_job(struct trace *trace, struct trace_job job)
{
    trace->jobs = memory_reserve(trace->jobs, &trace->job_capacity, trace->job_count + 1,
                                 sizeof *trace->jobs);
    trace->jobs[trace->job_count++] = job;
}

static bool is_plain(const struct pod_set_demand *set, const struct pod_set_demand *model)
{
    return set->count == 0 ||
           (requests_equal(&set->requests, &model->requests) && set->minimum_count == set->count &&
            json_object_size(set->node_selector) == 0 && json_array_size(set->tolerations) == 0 &&
            !set->node_selector_terms && !set->topology.level && set->stages.last == 0);
}

struct trace_pods trace_flatten(const struct trace_shape *shape)
{
    const struct demand *demand = &shape->shape.demand;
    const struct pod_set_demand *model = &(struct pod_set_demand){0};
    struct trace_pods pods = {.is_exact = !demand->topology.level};
    for (size_t index = 0; index < demand->pod_set_count; index++) {
        const struct pod_set_demand *set = &demand->pod_sets[index];
        int64_t gpus = trace_count_gpus(&set->requests);
        pods.count += set->count;
        if (set->count > 0 &&
            (gpus > pods.gpus || (gpus == pods.gpus && set->count > model->count))) {
            model = set;
            pods.gpus = gpus;
        }
    }
    for (size_t index = 0; index < demand->pod_set_count; index++)
        pods.is_exact &= is_plain(&demand->pod_sets[index], model);
    for (size_t index = 0; index < model->requests.count; index++) {
        const struct resource_amount *request = &model->requests.items[index];
        if (text_equal(request->resource, "cpu"))
            pods.cpu = request->amount;
        else if (text_equal(request->resource, "memory"))
            pods.memory = request->amount;
        else if (gpus_include(request->resource))
            pods.gpu_resource = request->resource;
        else
            pods.is_exact = false;
    }
    if (pods.gpus > 0)
        pods.count = (shape->gpus - 1) / pods.gpus + 1;
    pods.count += pods.count == 0;
    return pods;
}
