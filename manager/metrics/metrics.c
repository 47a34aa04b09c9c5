#include "manager/metrics/metrics.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/metrics/exposition.h"

#define OTHER_SUBJECTS "(other)"

enum {
    BUCKET_COUNT = 12
};

static const double job_bounds[BUCKET_COUNT] = {1,    5,    15,    60,    300,    900,
                                                3600, 7200, 21600, 86400, 259200, 604800};
static const double server_bounds[BUCKET_COUNT] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                                   0.1,   0.25,   0.5,   1,    2.5,   10};

static const struct family {
    const char *name;
    const char *help;
    const double *bounds; /* NULL for a counter */
    const char *subject;
    const char *detail;
} families[METRIC_COUNT] = {
    [METRIC_WAIT_SECONDS] = {"ferry_queue_wait_seconds",
                             "How long jobs waited, each time that one was placed.", job_bounds,
                             "queue", NULL},
    [METRIC_PREEMPTIONS] = {"ferry_queue_preemptions_total",
                            "Attempts that were preempted, by the victim's queue.", NULL, "queue",
                            NULL},
    [METRIC_FINISHED_JOBS] = {"ferry_queue_finished_jobs_total",
                              "Placed jobs that succeeded or failed.", NULL, "queue", "result"},
    [METRIC_START_SECONDS] = {"ferry_cluster_start_seconds",
                              "How long attempts took from being placed to running.", job_bounds,
                              "cluster", NULL},
    [METRIC_STOPPED_ATTEMPTS] = {"ferry_cluster_stopped_attempts_total",
                                 "Attempts that were stopped before they ended by themselves.",
                                 NULL, "cluster", "reason"},
    [METRIC_RECOVERIES] = {"ferry_cluster_recoveries_total",
                           "Jobs that were queued again after a broken gang or a node's failure.",
                           NULL, "cluster", "reason"},
    [METRIC_RESIZES] = {"ferry_cluster_resizes_total", "Elastic jobs that were resized in place.",
                        NULL, "cluster", "reason"},
    [METRIC_COMMIT_SECONDS] = {"ferry_commit_seconds", "How long commits took to reach the disk.",
                               server_bounds, NULL, NULL},
    [METRIC_COMMIT_FAILURES] = {"ferry_commit_failures_total",
                                "Transactions that were rolled back.", NULL, NULL, NULL},
    [METRIC_REQUEST_SECONDS] = {"ferry_request_seconds",
                                "How long requests took, from arriving to the start of the reply.",
                                server_bounds, "method", "code"},
};

struct series {
    double sum;
    double buckets[BUCKET_COUNT + 1]; /* not cumulative; the last has no bound */
};

/* For each metric, by subject, a map of struct series by detail. */
static struct map *subjects[METRIC_COUNT];

double metrics_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static struct map *details_of(enum metric metric, const char *subject)
{
    if (!subjects[metric])
        subjects[metric] = map_create();
    struct map *details = map_get(subjects[metric], subject);
    if (!details && map_size(subjects[metric]) >= METRICS_MOST_SUBJECTS) {
        subject = OTHER_SUBJECTS;
        details = map_get(subjects[metric], subject);
    }
    if (!details) {
        details = map_create();
        map_put(subjects[metric], subject, details);
    }
    return details;
}

static struct series *series_of(enum metric metric, const char *subject, const char *detail)
{
    struct map *details = details_of(metric, subject ? subject : "");
    struct series *series = map_get(details, detail ? detail : "");
    if (!series) {
        series = memory_allocate(sizeof *series);
        map_put(details, detail ? detail : "", series);
    }
    return series;
}

void metrics_declare(enum metric metric, const char *subject, const char *detail)
{
    series_of(metric, subject, detail);
}

void metrics_count(enum metric metric, const char *subject, const char *detail)
{
    series_of(metric, subject, detail)->sum++;
}

void metrics_observe(enum metric metric, const char *subject, const char *detail, double value)
{
    struct series *series = series_of(metric, subject, detail);
    size_t bucket = 0;
    while (bucket < BUCKET_COUNT && value > families[metric].bounds[bucket])
        bucket++;
    series->buckets[bucket]++;
    /* A wall clock that was set back must not make the sum fall, which would read as a restart. */
    series->sum += value > 0 ? value : 0;
}

void metrics_retain(const char *label, bool (*exists)(void *context, const char *subject),
                    void *context)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!text_equal(families[metric].subject, label))
            continue;
        MAP_EACH (struct map, details, subjects[metric]) {
            const char *subject = details_cursor.key;
            if (!text_equal(subject, OTHER_SUBJECTS) && !exists(context, subject))
                map_destroy(map_remove(subjects[metric], subject), free);
        }
    }
}

void metrics_reset(void)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        MAP_EACH (struct map, details, subjects[metric])
            map_destroy(details, free);
        map_destroy(TAKE(subjects[metric]), NULL);
    }
}

static void write_series(struct buffer *out, const struct family *family, const char *subject,
                         const char *detail, const struct series *series)
{
    char text[16];
    const char *const labels[] = {"le",   text, family->subject, subject, family->detail,
                                  detail, NULL};
    const char *const *own_labels = labels + 2;
    if (!family->bounds) {
        exposition_sample(out, family->name, own_labels, series->sum);
        return;
    }
    SCOPED_FREE char *bucket_name = text_format("%s_bucket", family->name);
    SCOPED_FREE char *sum_name = text_format("%s_sum", family->name);
    SCOPED_FREE char *count_name = text_format("%s_count", family->name);
    double count = 0;
    for (size_t bucket = 0; bucket <= BUCKET_COUNT; bucket++) {
        if (bucket < BUCKET_COUNT)
            snprintf(text, sizeof text, "%g", family->bounds[bucket]);
        else
            text_store(text, sizeof text, "+Inf");
        count += series->buckets[bucket];
        exposition_sample(out, bucket_name, labels, count);
    }
    exposition_sample(out, sum_name, own_labels, series->sum);
    exposition_sample(out, count_name, own_labels, count);
}

void metrics_write(struct buffer *out)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct family *family = &families[metric];
        exposition_family(out, family->name, family->bounds ? "histogram" : "counter",
                          family->help);
        MAP_EACH (struct map, details, subjects[metric])
            MAP_EACH (struct series, series, details)
                write_series(out, family, details_cursor.key, series_cursor.key, series);
    }
}
