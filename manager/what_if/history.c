#include "manager/what_if/history.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/kube/gpus.h"

static int64_t read_time(const json_t *item, const char *member)
{
    double time = json_number_value(tree_get(item, member)) * CLOCK_SECOND;
    return llround(fmin(fmax(time, 0), (double)TRACE_TIME_LIMIT));
}

/* The first in the namespace that leads to that ClusterQueue; or else that name. */
static const char *guess_local_queue(const struct setup *setup, const json_t *item)
{
    const json_t *namespace = tree_get(item, "namespace");
    TREE_EACH_MEMBER (key, object, setup->objects)
        if (tree_equal(tree_get(object, "metadata", "namespace"), namespace) &&
            tree_equal(tree_get(object, "spec", "clusterQueue"), tree_get(item, "queue")))
            return tree_string(object, "metadata", "name");
    return tree_string(item, "queue");
}

/* The most GPUs, or else CPU, that one node has free. */
static struct resource_amount find_largest(const struct setup *setup, bool of_gpus)
{
    struct resource_amount largest = {0};
    MAP_EACH (struct setup_cluster, cluster, setup->clusters) {
        for (size_t node = 0; node < cluster->node_count; node++) {
            const struct requests *room = &cluster->nodes[node].free;
            for (size_t index = 0; index < room->count; index++) {
                const struct resource_amount *each = &room->items[index];
                if (each->amount > largest.amount &&
                    (of_gpus ? gpus_include(each->resource) : text_equal(each->resource, "cpu")))
                    largest = *each;
            }
        }
    }
    return largest;
}

static int64_t mean_amount(const json_t *item, const char *member, double unit, int64_t duration)
{
    double hours = (double)duration / CLOCK_HOUR;
    double amount = hours > 0 ? json_number_value(tree_get(item, member)) * unit / hours : 0;
    return llround(fmin(fmax(amount, 0), INT32_MAX));
}

static int64_t divide_up(int64_t amount, int64_t divisor)
{
    return divisor > 0 ? (amount + divisor - 1) / divisor : 1;
}

/* An earlier release kept only what a job used. It becomes as few equal pods as the nodes allow. */
static struct shape guess_shape(struct history *history, const json_t *item, int64_t duration)
{
    int64_t gpus = mean_amount(item, "gpuHours", 1, duration);
    int64_t cpu = mean_amount(item, "cpuHours", 1000, duration);
    if (history->guessed++ == 0) {
        history->largest_gpus = find_largest(history->setup, true);
        history->largest_cpu = find_largest(history->setup, false);
    }
    int64_t for_gpus = divide_up(gpus, history->largest_gpus.amount);
    int64_t for_cpu = divide_up(cpu, history->largest_cpu.amount);
    int64_t pods = for_gpus > for_cpu ? for_gpus : for_cpu > 0 ? for_cpu : 1;
    const char *gpu = history->largest_gpus.resource;
    json_auto_t *requests = json_object();
    if (gpus > 0)
        amounts_set(requests, gpu ? gpu : TRACE_DEFAULT_GPU, divide_up(gpus, pods));
    if (cpu > 0)
        amounts_set(requests, "cpu", cpu / pods);
    struct shape shape = trace_plain_shape(pods, requests);
    shape.namespace = text_copy(tree_string(item, "namespace"));
    shape.queue = text_copy(guess_local_queue(history->setup, item));
    return shape;
}

static void shorten(int64_t *time, int64_t by)
{
    *time = *time > by ? *time - by : 0;
}

static void cut_off_past(struct trace_job *job)
{
    int64_t ran_before = -job->submitted_at;
    shorten(&ran_before, job->real_wait);
    shorten(&job->real_wait, -job->submitted_at);
    shorten(&job->duration, ran_before);
    shorten(&job->run.declared, ran_before);
    shorten(&job->run.limit, ran_before);
    job->submitted_at = 0;
}

static void add_job(struct history *history, const json_t *item, json_t *shape_indexes)
{
    int64_t date = history->start_date;
    clock_parse(tree_string(item, "submittedAt"), &date);
    struct trace_job job = {
        .name = text_copy(tree_string(item, "job")),
        .submitted_at = date - history->start_date,
        .duration = read_time(item, "startingSeconds") + read_time(item, "runningSeconds") +
                    read_time(item, "lostSeconds"),
        .run = {read_time(item, "expectedSeconds"), read_time(item, "limitSeconds")},
        .real_wait = read_time(item, "waitingSeconds")};
    const json_t *known = tree_get(shape_indexes, tree_string(item, "shape"));
    if (known) {
        job.shape = (size_t)json_integer_value(known);
    } else {
        SCOPED(shape_release) struct shape shape = guess_shape(history, item, job.duration);
        job.shape = trace_add_shape(history->trace, &shape);
    }
    /* It held its room while it started and stopped too, which its limit does not count. */
    if (job.run.limit > 0 && job.run.limit < job.duration)
        job.run.limit = job.duration;
    if (job.submitted_at < 0)
        cut_off_past(&job);
    history->unfinished += !tree_get(item, "endedAt");
    trace_add_job(history->trace, job);
}

void history_add_page(struct history *history, const json_t *page)
{
    /* A range that is given as a duration moves on between pages. */
    if (history->trace->job_count == 0)
        clock_parse(tree_string(page, "since"), &history->start_date);
    json_auto_t *shape_indexes = json_object();
    TREE_EACH_MEMBER (digest, encoded, tree_get(page, "shapes")) {
        SCOPED(shape_release) struct shape shape = shape_decode(encoded);
        if (shape.kind && shape.namespace && shape.queue)
            tree_set(shape_indexes,
                     json_integer((json_int_t)trace_add_shape(history->trace, &shape)), digest);
    }
    TREE_EACH_ITEM (item, tree_get(page, "items")) {
        history->is_too_long = history->trace->job_count == TRACE_JOB_LIMIT;
        if (!history->is_too_long)
            add_job(history, item, shape_indexes);
    }
}

void history_finish(struct history *history)
{
    struct trace *trace = history->trace;
    struct trace_job *ordered = memory_allocate_array(trace->job_count + 1, sizeof *ordered);
    size_t count = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t index = trace->job_count; index-- > 0;) {
            const struct trace_job *job = &trace->jobs[index];
            bool was_running = job->submitted_at == 0 && job->real_wait == 0;
            if (was_running == (pass == 0))
                ordered[count++] = *job;
        }
    }
    free(trace->jobs);
    trace->jobs = ordered;
    trace->job_capacity = count + 1;
}
