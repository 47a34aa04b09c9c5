#include "manager/api/budget_metrics.h"

#include <math.h>

#include "manager/metrics/exposition.h"
#include "manager/scheduler/meters.h"

enum {
    SECONDS_IN_HOUR = 3600
};

enum {
    GAUGE_BUDGET,
    GAUGE_USED,
    GAUGE_PAST_USE,
    GAUGE_COUNT
};

static const struct {
    const char *name;
    const char *help;
} gauges[GAUGE_COUNT] = {
    {"ferry_budget_gpu_seconds", "The queue's budget for each period."},
    {"ferry_budget_used_gpu_seconds", "What it has used in the present period."},
    {"ferry_past_use",
     "A LocalQueue's decayed use in GPUs, over its weight. The least goes first."},
};

static void add_samples(void *context, const struct scheduler_meter_reading *reading)
{
    struct buffer *samples = context;
    const char *const *labels = EXPOSITION_LABELS("kind", reading->kind, "name", reading->queue);
    if (reading->budget.is_set) {
        exposition_sample(&samples[GAUGE_BUDGET], gauges[GAUGE_BUDGET].name, labels,
                          reading->budget.gpu_hours * SECONDS_IN_HOUR);
        exposition_sample(&samples[GAUGE_USED], gauges[GAUGE_USED].name, labels,
                          reading->used * SECONDS_IN_HOUR);
    }
    if (reading->has_past_use && isfinite(reading->past_use))
        exposition_sample(&samples[GAUGE_PAST_USE], gauges[GAUGE_PAST_USE].name, labels,
                          reading->past_use);
}

void budget_metrics_write(struct buffer *out, struct jobs *jobs)
{
    struct buffer samples[GAUGE_COUNT] = {0};
    scheduler_read_meters(jobs_scheduler(jobs), clock_steady(), add_samples, samples);
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        exposition_family(out, gauges[i].name, "gauge", gauges[i].help);
        buffer_append_text(out, buffer_text(&samples[i]));
        buffer_release(&samples[i]);
    }
}
