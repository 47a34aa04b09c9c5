/* The jobs that a what-if plays: when each is submitted, what it asks for, and how long it runs. */
#pragma once

#include "common/base/clock.h"
#include "common/model/run_time.h"
#include "common/model/shape.h"

enum {
    TRACE_JOB_LIMIT = 1000000
};

/* No time in a trace is later or longer: about 317 years, which leaves room for Unix times. */
#define TRACE_TIME_LIMIT (10000000000 * CLOCK_SECOND)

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
    struct shape *shapes; /* no two are alike */
    size_t shape_count;

    size_t job_capacity;
    size_t shape_capacity;
    json_t *shape_indexes;
};

void trace_release(struct trace *trace);

/* The index of that shape, which is copied if it is new. */
size_t trace_add_shape(struct trace *trace, const struct shape *shape);
/* Takes over the job's name. */
void trace_add_job(struct trace *trace, struct trace_job job);

/* Of every maker: what is named VENDOR/gpu. */
bool trace_is_gpu(const char *resource);
int64_t trace_count_gpus(const struct requests *requests);
/* What a job of the trace asks for, over all of its pods. */
int64_t trace_job_gpus(const struct trace *trace, const struct trace_job *job);
