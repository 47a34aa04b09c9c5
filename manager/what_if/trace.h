/* The jobs that a what-if plays: when each is submitted, what it asks for, and how long it runs. */
#pragma once

#include "common/base/clock.h"
#include "common/model/placement.h"
#include "common/model/shape.h"

enum {
    TRACE_JOB_LIMIT = 1000000
};

/* No time in a trace is later or longer: about 317 years, which leaves room for Unix times. */
#define TRACE_TIME_LIMIT (10000000000 * CLOCK_SECOND)

/* The kind of the jobs in a trace file, which every cluster runs. */
#define TRACE_KIND "traced"
#define TRACE_DEFAULT_GPU "nvidia.com/gpu"

struct trace_shape {
    struct shape shape;
    int64_t gpus; /* of any maker, over all the pods of its fullest stage */
};

struct trace_job {
    char *name;
    size_t shape;         /* an index into the trace's shapes */
    int64_t submitted_at; /* since the trace's start */
    int64_t duration;
    struct run_terms run;
    int64_t real_wait; /* if the trace is a manager's history */
};

/* Start from `SCOPED(trace_release) struct trace trace = {0};`. */
struct trace {
    struct trace_job *jobs; /* in any order */
    size_t job_count;
    struct trace_shape *shapes; /* no two are alike */
    size_t shape_count;

    size_t job_capacity;
    size_t shape_capacity;
    json_t *shape_indexes;
};

void trace_release(struct trace *trace);

/* So many pods that each request that ResourceList. The caller adds the namespace and the queue. */
struct shape trace_plain_shape(int64_t pods, const json_t *requests);
/* The index of that shape, which is copied if it is new. */
size_t trace_add_shape(struct trace *trace, const struct shape *shape);
/* Takes over the job's name. */
void trace_add_job(struct trace *trace, struct trace_job job);

int64_t trace_count_gpus(const struct requests *requests);
int64_t trace_count_placed_gpus(const struct placement *placement);

/* A shape as so many equal pods, which is all that a trace file can say. It borrows from it. */
struct trace_pods {
    int64_t count;
    int64_t gpus; /* these are of one pod */
    int64_t cpu;
    int64_t memory;
    const char *gpu_resource; /* NULL if there are no GPUs */
    bool is_exact;
};

/* Of unlike pods it takes those with the most GPUs, and as many as make up the job's GPUs. */
struct trace_pods trace_flatten(const struct trace_shape *shape);
