/* Makes a trace of a manager's usage by job. */
#pragma once

#include "manager/what_if/setup.h"
#include "manager/what_if/trace.h"

/* Start from `{trace, setup}`, with an empty trace and the manager's own setup. */
struct history {
    struct trace *trace;
    const struct setup *setup;
    int64_t start_date; /* of the trace's time 0 */
    size_t unfinished;  /* jobs that had not ended, and count with their time so far */
    size_t guessed;     /* jobs whose requests were not kept, and are worked out from their use */
    bool is_too_long;   /* there were more than TRACE_JOB_LIMIT jobs */

    struct resource_amount largest_gpus; /* the most that one node has */
    struct resource_amount largest_cpu;
};

/* Takes each page, newest first, as the manager serves it with `requests=true`. A job that began
 * before the range counts for what was left of its wait and of its run. */
void history_add_page(struct history *history, const json_t *page);
/* Puts the jobs in the order in which they came, and at time 0 the running ones first. */
void history_finish(struct history *history);
