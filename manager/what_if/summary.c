#include "manager/what_if/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/sorting.h"
#include "common/base/text.h"

static const struct {
    int64_t most_gpus;
    const char *name;
} sizes[] = {{0, "no GPU"},   {1, "1 GPU"},      {4, "2-4 GPUs"},
             {8, "5-8 GPUs"}, {32, "9-32 GPUs"}, {INT64_MAX, "33+ GPUs"}};

/* A group while its jobs are counted. */
struct tally {
    struct summary_group group;
    int64_t *waits;
    size_t capacity;
    double total_wait;
    double weighted_wait;
    double gpus;
    double gpu_time_in_span;
};

struct counting {
    const struct trace *trace;
    const struct playback *playback;
    struct summary_span span;
    int64_t fleet_gpus;
};

static double overlap(struct summary_span span, int64_t start, int64_t end)
{
    int64_t from = start > span.start ? start : span.start;
    int64_t until = end < span.end ? end : span.end;
    return until > from ? (double)(until - from) : 0;
}

static void count_job(struct tally *tally, const struct playback_job *job, int64_t gpus)
{
    tally->group.jobs++;
    if (job->obstacle) {
        tally->group.unfinished++;
        return;
    }
    size_t count = tally->group.jobs - tally->group.unfinished;
    tally->waits = memory_reserve(tally->waits, &tally->capacity, count, sizeof *tally->waits);
    tally->waits[count - 1] = job->wait;
    tally->total_wait += (double)job->wait;
    tally->weighted_wait += (double)job->wait * (double)gpus;
    tally->gpus += (double)gpus;
}

/* A percentile is the least wait that so many of the jobs did not exceed. */
static struct summary_group conclude(struct tally *tally, const struct counting *counting)
{
    struct summary_group group = tally->group;
    SCOPED_FREE int64_t *waits = TAKE(tally->waits);
    size_t count = group.jobs - group.unfinished;
    double offered =
        (double)counting->fleet_gpus * (double)(counting->span.end - counting->span.start);
    group.use = offered > 0 ? tally->gpu_time_in_span / offered : 0;
    if (!waits)
        return group;
    sorting_order_numbers(waits, count);
    group.mean_wait = llround(tally->total_wait / (double)count);
    group.has_gpus = tally->gpus > 0;
    group.wait_per_gpu = group.has_gpus ? llround(tally->weighted_wait / tally->gpus) : 0;
    group.median_wait = waits[(count - 1) / 2];
    group.p95_wait = waits[(count * 95 - 1) / 100];
    group.worst_wait = waits[count - 1];
    return group;
}

/* `names` ends with NULL. A group that has no job is left out. */
static struct summary_groups count_groups(const struct counting *counting, const char *const *names,
                                          const size_t *group_of_shape)
{
    const struct trace *trace = counting->trace;
    const struct playback *playback = counting->playback;
    size_t count = 0;
    while (names[count])
        count++;
    SCOPED_FREE struct tally *tallies = memory_allocate_array(count + 1, sizeof *tallies);
    for (size_t index = 0; index < trace->job_count; index++) {
        size_t shape = trace->jobs[index].shape;
        count_job(&tallies[group_of_shape[shape]], &playback->jobs[index],
                  trace->shapes[shape].gpus);
    }
    for (size_t index = 0; index < playback->attempt_count; index++) {
        const struct playback_attempt *attempt = &playback->attempts[index];
        struct tally *tally = &tallies[group_of_shape[trace->jobs[attempt->job].shape]];
        double gpus = (double)attempt->gpus;
        tally->group.gpu_hours +=
            gpus * (double)(attempt->ended_at - attempt->started_at) / CLOCK_HOUR;
        tally->gpu_time_in_span +=
            gpus * overlap(counting->span, attempt->started_at, attempt->ended_at);
    }
    struct summary_groups groups = {.items =
                                        memory_allocate_array(count + 1, sizeof *groups.items)};
    for (size_t index = 0; index < count; index++) {
        if (tallies[index].group.jobs == 0)
            continue;
        groups.items[groups.count] = conclude(&tallies[index], counting);
        groups.items[groups.count++].name = text_copy(names[index]);
    }
    return groups;
}

static struct summary_group count_all(const struct counting *counting)
{
    SCOPED_FREE size_t *groups =
        memory_allocate_array(counting->trace->shape_count, sizeof *groups);
    SCOPED_FREE struct summary_group *all = count_groups(counting, TREE_PATH("all"), groups).items;
    return *all;
}

static struct summary_groups count_sizes(const struct counting *counting)
{
    const struct trace *trace = counting->trace;
    const char *names[COUNT_OF(sizes) + 1] = {0};
    for (size_t index = 0; index < COUNT_OF(sizes); index++)
        names[index] = sizes[index].name;
    SCOPED_FREE size_t *groups = memory_allocate_array(trace->shape_count, sizeof *groups);
    for (size_t index = 0; index < trace->shape_count; index++)
        while (trace->shapes[index].gpus > sizes[groups[index]].most_gpus)
            groups[index]++;
    return count_groups(counting, names, groups);
}

static struct summary_groups count_queues(const struct counting *counting)
{
    const struct trace *trace = counting->trace;
    json_auto_t *shapes_by_queue = json_object();
    for (size_t index = 0; index < trace->shape_count; index++) {
        const struct shape *shape = &trace->shapes[index].shape;
        SCOPED_FREE char *name = text_equal(shape->namespace, "default")
                                     ? text_copy(shape->queue)
                                     : text_format("%s/%s", shape->namespace, shape->queue);
        if (!tree_get(shapes_by_queue, name))
            tree_set(shapes_by_queue, json_array(), name);
        json_array_append_new(tree_get(shapes_by_queue, name), json_integer((json_int_t)index));
    }
    SCOPED_FREE const char **names = tree_sorted_keys(shapes_by_queue);
    SCOPED_FREE size_t *groups = memory_allocate_array(trace->shape_count, sizeof *groups);
    for (size_t group = 0; names[group]; group++)
        TREE_EACH_ITEM (shape, tree_get(shapes_by_queue, names[group]))
            groups[json_integer_value(shape)] = group;
    return count_groups(counting, names, groups);
}

static struct summary_span find_span(const struct trace *trace, const struct playback *playback)
{
    struct summary_span span = {CLOCK_NEVER, 0};
    for (size_t index = 0; index < trace->job_count; index++) {
        int64_t time = trace->jobs[index].submitted_at;
        span.start = time < span.start ? time : span.start;
        span.end = time > span.end ? time : span.end;
    }
    if (span.start < span.end)
        return span;
    for (size_t index = 0; index < playback->attempt_count; index++)
        if (playback->attempts[index].ended_at > span.end)
            span.end = playback->attempts[index].ended_at;
    return span;
}

static int compare_obstacles(const void *left, const void *right)
{
    const struct summary_obstacle *first = left;
    const struct summary_obstacle *second = right;
    if (first->jobs != second->jobs)
        return first->jobs > second->jobs ? -1 : 1;
    return strcmp(first->reason, second->reason);
}

static void list_obstacles(struct summary *summary, const struct counting *counting)
{
    if (summary->all.unfinished == 0)
        return;
    struct map *known = map_create();
    summary->obstacles = memory_allocate_array(summary->all.unfinished, sizeof *summary->obstacles);
    for (size_t index = 0; index < counting->trace->job_count; index++) {
        const char *reason = counting->playback->jobs[index].obstacle;
        if (!reason)
            continue;
        struct summary_obstacle *obstacle = map_get(known, reason);
        if (!obstacle) {
            obstacle = &summary->obstacles[summary->obstacle_count++];
            *obstacle = (struct summary_obstacle){reason, counting->trace->jobs[index].name, 0};
            map_put(known, reason, obstacle);
        }
        obstacle->jobs++;
    }
    map_destroy(known, NULL);
    qsort(summary->obstacles, summary->obstacle_count, sizeof *summary->obstacles,
          compare_obstacles);
}

struct summary summary_create(const struct trace *trace, const struct playback *playback,
                              int64_t gpus)
{
    const struct counting counting = {trace, playback, find_span(trace, playback), gpus};
    struct summary summary = {.span = counting.span,
                              .all = count_all(&counting),
                              .queues = count_queues(&counting),
                              .sizes = count_sizes(&counting)};
    for (size_t index = 0; index < trace->job_count; index++) {
        const struct playback_job *job = &playback->jobs[index];
        summary.evictions += job->evictions;
        summary.timed_out += job->timed_out && !job->obstacle;
        summary.lost_gpu_hours +=
            (double)trace->shapes[trace->jobs[index].shape].gpus * (double)job->lost / CLOCK_HOUR;
    }
    list_obstacles(&summary, &counting);
    return summary;
}

static void release_groups(struct summary_groups *groups)
{
    for (size_t index = 0; index < groups->count; index++)
        free(groups->items[index].name);
    free(groups->items);
}

void summary_release(struct summary *summary)
{
    free(summary->all.name);
    release_groups(&summary->queues);
    release_groups(&summary->sizes);
    free(summary->obstacles);
    *summary = (struct summary){0};
}

/* From `place` on, which counts in parts, each part has so many GPUs more. */
static void add_step(double *steps, size_t count, double place, double gpus)
{
    if (place >= (double)count)
        return;
    size_t part = (size_t)fmax(place, 0);
    double before = fmax(place, 0) - (double)part;
    steps[part] += gpus * (1 - before);
    if (part + 1 < count)
        steps[part + 1] += gpus * before;
}

void summary_sample(const struct playback *playback, struct summary_span span, size_t count,
                    double *running, double *waiting)
{
    double parts_per_time = (double)count / fmax((double)(span.end - span.start), 1);
    memset(running, 0, count * sizeof *running);
    memset(waiting, 0, count * sizeof *waiting);
    for (size_t index = 0; index < playback->attempt_count; index++) {
        const struct playback_attempt *attempt = &playback->attempts[index];
        double gpus = (double)attempt->gpus;
        double start = (double)(attempt->started_at - span.start) * parts_per_time;
        add_step(waiting, count, (double)(attempt->waited_since - span.start) * parts_per_time,
                 gpus);
        add_step(waiting, count, start, -gpus);
        add_step(running, count, start, gpus);
        add_step(running, count, (double)(attempt->ended_at - span.start) * parts_per_time, -gpus);
    }
    for (size_t part = 1; part < count; part++) {
        running[part] += running[part - 1];
        waiting[part] += waiting[part - 1];
    }
}
