/* The counters and histograms of this process. Like its log, they are reached from anywhere, and
 * only from the event loop. What can be read from stored objects is not kept here.
 *
 * A metric has up to two labels, given as `subject` and `detail`, or NULL if it lacks them. A
 * detail must come from a small fixed set. Subjects past METRICS_MOST_SUBJECTS are counted as
 * "(other)". */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"

enum {
    METRICS_MOST_SUBJECTS = 2000
};

enum metric {
    METRIC_WAIT_SECONDS,     /* queue */
    METRIC_PREEMPTIONS,      /* queue */
    METRIC_FINISHED_JOBS,    /* queue, result */
    METRIC_START_SECONDS,    /* cluster */
    METRIC_STOPPED_ATTEMPTS, /* cluster, reason */
    METRIC_RECOVERIES,       /* cluster, reason */
    METRIC_RESIZES,          /* cluster, reason */
    METRIC_COMMIT_SECONDS,
    METRIC_COMMIT_FAILURES,
    METRIC_REQUEST_SECONDS, /* method, code */
    METRIC_COUNT
};

/* Monotonic seconds, finer than common/base/clock.h. */
double metrics_clock(void);

/* Makes a series appear at zero, since Prometheus cannot see the rise that creates one. */
void metrics_declare(enum metric metric, const char *subject, const char *detail);
/* Adds one to a counter. */
void metrics_count(enum metric metric, const char *subject, const char *detail);
/* Puts a value in a histogram. */
void metrics_observe(enum metric metric, const char *subject, const char *detail, double value);

/* Drops the series of every subject of this label, such as "queue", that fails the test. */
void metrics_retain(const char *label, bool (*exists)(void *context, const char *subject),
                    void *context);

/* For each new term. A scrape follows the leader, and would take counts that are left from this
 * process's earlier terms for a rise. */
void metrics_reset(void);

void metrics_write(struct buffer *out);
