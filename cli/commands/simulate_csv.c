/* What `ferry simulate` writes as CSV: a schedule, and a trace. */
#include <inttypes.h>

#include "cli/commands/simulate.h"
#include "cli/csv.h"
#include "cli/terminal.h"
#include "common/base/file.h"
#include "common/kube/quantity.h"

static void add_text(struct buffer *out, const char *text)
{
    buffer_append_text(out, ",");
    csv_append_text(out, text ? text : "");
}

static void add_time(struct buffer *out, int64_t time, bool is_known)
{
    buffer_append_text(out, ",");
    if (is_known)
        csv_append_seconds(out, time);
}

void simulate_print_schedule(const struct trace *trace, const struct playback *playback,
                             bool with_estimates)
{
    SCOPED(buffer_release) struct buffer row = {0};
    printf("name,start_s,end_s,cluster%s\n", with_estimates ? SIMULATE_ESTIMATE_TITLES : "");
    for (size_t index = 0; index < trace->job_count; index++) {
        const struct playback_job *job = &playback->jobs[index];
        buffer_truncate(&row, 0);
        csv_append_text(&row, trace->jobs[index].name);
        add_time(&row, job->started_at, !job->obstacle);
        add_time(&row, job->ended_at, !job->obstacle);
        add_text(&row, job->obstacle ? NULL : job->cluster);
        if (with_estimates)
            simulate_append_estimate(&row, job);
        puts(buffer_text(&row));
    }
}

static void add_job(struct buffer *out, const struct trace_job *job, const struct shape *shape,
                    const struct trace_pods *pods)
{
    csv_append_text(out, job->name);
    add_time(out, job->submitted_at, true);
    add_time(out, job->duration, true);
    buffer_format(out, ",%" PRId64 ",%" PRId64, pods->count, pods->gpus);
    add_text(out, shape->queue);
    add_time(out, job->run.declared, job->run.declared > 0);
    add_time(out, job->run.limit, job->run.limit > 0);
    add_text(out, shape->namespace);
    add_text(out, shape->workload_priority_class ? shape->workload_priority_class
                                                 : shape->demand.priority_class);
    buffer_format(out, ",%.15g", (double)pods->cpu / 1000);
    add_text(out, pods->memory > 0 ? quantity_format("memory", pods->memory).text : NULL);
    add_text(out, pods->gpu_resource);
    add_text(out, shape->cluster_selector);
    buffer_append_text(out, "\n");
}

int simulate_save_trace(const struct trace *trace, const char *path, struct error *error)
{
    SCOPED(buffer_release) struct buffer out = {0};
    buffer_append_text(&out, "name,submit_s,duration_s,pods,gpus_per_pod,queue,expected_s,limit_s,"
                             "namespace,priority_class,cpu_per_pod,memory_per_pod,gpu_resource,"
                             "cluster_selector\n");
    size_t simplified = 0;
    for (size_t index = 0; index < trace->job_count; index++) {
        const struct trace_job *job = &trace->jobs[index];
        const struct trace_shape *shape = &trace->shapes[job->shape];
        const struct trace_pods pods = trace_flatten(shape);
        simplified += !pods.is_exact;
        add_job(&out, job, &shape->shape, &pods);
    }
    if (simplified > 0)
        terminal_warning("%s: jobs that ask for more than its columns can say are simplified: %zu",
                         path, simplified);
    return file_write(path, out.bytes, out.length, 0644, error);
}
