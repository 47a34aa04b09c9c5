/* The waits and the use of GPUs in a playback, over all jobs, by queue and by size. */
#pragma once

#include "manager/what_if/playback.h"

/* A stretch of the trace's time. */
struct summary_span {
    int64_t start;
    int64_t end;
};

/* The waits are those of the jobs that ran to their ends, and 0 if none did. */
struct summary_group {
    char *name;
    size_t jobs;
    size_t unfinished;
    bool has_gpus; /* among the jobs that ran */
    int64_t mean_wait;
    int64_t wait_per_gpu; /* the mean, with each job counted once for each of its GPUs */
    int64_t median_wait;
    int64_t p95_wait;
    int64_t worst_wait;
    double gpu_hours;
    double use; /* its share of the fleet's GPU time, within the summary's span */
};

/* The playbacks of one trace have the same groups in the same order. */
struct summary_groups {
    struct summary_group *items;
    size_t count;
};

struct summary_obstacle {
    const char *reason;
    const char *first_job;
    size_t jobs;
};

/* It borrows from the trace and the playback. */
struct summary {
    struct summary_span span; /* from the first submission to the last, or else to the last end */
    struct summary_group all;
    struct summary_groups queues; /* LocalQueues, with their namespaces unless that is "default" */
    struct summary_groups sizes;
    int64_t evictions;
    double lost_gpu_hours;
    size_t timed_out;
    struct summary_obstacle *obstacles; /* the commonest first */
    size_t obstacle_count;
};

/* The trace has at least one job. `gpus` is the size of the fleet. */
struct summary summary_create(const struct trace *trace, const struct playback *playback,
                              int64_t gpus);
void summary_release(struct summary *summary);

/* Fills each of `count` equal parts of the span with the mean number of GPUs that ran in it, and
 * that jobs waited for. */
void summary_sample(const struct playback *playback, struct summary_span span, size_t count,
                    double *running, double *waiting);
