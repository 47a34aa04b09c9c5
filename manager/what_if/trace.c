#include "manager/what_if/trace.h"

#include <stdlib.h>

#include "common/base/text.h"

void trace_release(struct trace *trace)
{
    for (size_t index = 0; index < trace->job_count; index++)
        free(trace->jobs[index].name);
    for (size_t index = 0; index < trace->shape_count; index++)
        shape_release(&trace->shapes[index]);
    free(trace->jobs);
    free(trace->shapes);
    json_decref(trace->shape_indexes);
    *trace = (struct trace){0};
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
    trace->shapes[trace->shape_count] = shape_copy(shape);
    return trace->shape_count++;
}

void trace_add_job(struct trace *trace, struct trace_job job)
{
    trace->jobs = memory_reserve(trace->jobs, &trace->job_capacity, trace->job_count + 1,
                                 sizeof *trace->jobs);
    trace->jobs[trace->job_count++] = job;
}

bool trace_is_gpu(const char *resource)
{
    return text_ends_with(resource, "/gpu");
}

int64_t trace_count_gpus(const struct requests *requests)
{
    int64_t gpus = 0;
    for (size_t index = 0; index < requests->count; index++)
        if (trace_is_gpu(requests->items[index].resource))
            gpus += requests->items[index].amount;
    return gpus;
}

int64_t trace_job_gpus(const struct trace *trace, const struct trace_job *job)
{
    const struct demand *demand = &trace->shapes[job->shape].demand;
    int64_t gpus = 0;
    for (size_t index = 0; index < demand->pod_set_count; index++)
        gpus += demand->pod_sets[index].count * trace_count_gpus(&demand->pod_sets[index].requests);
    return gpus;
}
