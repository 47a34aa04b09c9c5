#include "manager/usage/history.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/kube/gpus.h"
#include "manager/usage/units.h"

enum {
    LONGEST_SECONDS = 7 * 24 * 3600,
    MOST_STEPS = 180,     /* in one reply */
    MOST_SAMPLES = 20000, /* steps times queues, in one reply */
    MOST_POINTS = 1024,   /* of one queue; thinning leaves about 900 */
    MOST_RESOURCES = 4,
};

/* Each divides the next, so what was thinned for one step is still exact at the longer ones. */
static const int64_t steps[] = {1, 5, 30, 120, 600, 3600, 21600, 86400, LONGEST_SECONDS};

enum {
    FIGURE_WAITING,
    FIGURE_RUNNING,
    FIGURE_USAGE, /* the first of the queue's resources */
    FIGURE_COUNT = FIGURE_USAGE + MOST_RESOURCES
};

struct point {
    int64_t second;
    double figures[FIGURE_COUNT];
};

struct timeline {
    json_t *resources;
    struct point *points; /* oldest first */
    size_t count;
    size_t capacity;
};

struct history {
    int64_t first_second;
    struct map *timelines; /* by queue */
};

static void timeline_free(void *argument)
{
    struct timeline *timeline = argument;
    if (!timeline)
        return;
    json_decref(timeline->resources);
    free(timeline->points);
    free(timeline);
}

struct history *history_create(int64_t now)
{
    struct history *history = memory_allocate(sizeof *history);
    *history = (struct history){now / CLOCK_SECOND, map_create()};
    return history;
}

void history_destroy(struct history *history)
{
    map_destroy(history->timelines, timeline_free);
    free(history);
}

void history_forget(struct history *history, const char *name)
{
    timeline_free(map_remove(history->timelines, name));
}

static int64_t step_for(int64_t seconds, int64_t most_steps)
{
    size_t index = 0;
    while (index + 1 < COUNT_OF(steps) && seconds > steps[index] * most_steps)
        index++;
    return steps[index];
}

static int64_t round_up(int64_t second, int64_t step)
{
    return (second + step - 1) / step * step;
}

/* Drops each point that the next one replaces before any reply could show it. */
static void thin(struct timeline *timeline, int64_t present)
{
    size_t kept = 0;
    for (size_t index = 0; index + 1 < timeline->count; index++) {
        const struct point *point = &timeline->points[index];
        int64_t age = present - point[1].second;
        int64_t step = step_for(age, MOST_STEPS);
        if (age <= LONGEST_SECONDS && round_up(point->second, step) < point[1].second)
            timeline->points[kept++] = *point;
    }
    timeline->points[kept++] = timeline->points[timeline->count - 1];
    timeline->count = kept;
}

static void add_usage(struct timeline *timeline, struct point *point, const json_t *entry)
{
    const char *resource = tree_string(entry, "name");
    if (gpus_include(resource) && !tree_contains_string(timeline->resources, resource) &&
        json_array_size(timeline->resources) < MOST_RESOURCES)
        json_array_append_new(timeline->resources, json_string(resource));
    TREE_EACH_ITEM (known, timeline->resources)
        if (text_equal(tree_as_string(known), resource))
            point->figures[FIGURE_USAGE + known_index] +=
                units_whole(resource, tree_get(entry, "total"));
}

static bool repeats_last(const struct timeline *timeline, const struct point *point)
{
    for (size_t figure = 0; timeline->count > 0 && figure < FIGURE_COUNT; figure++)
        if (point->figures[figure] != timeline->points[timeline->count - 1].figures[figure])
            return false;
    return timeline->count > 0;
}

void history_note(struct history *history, const json_t *queue, int64_t now)
{
    const char *name = tree_string(queue, "metadata", "name");
    struct timeline *timeline = map_get(history->timelines, name);
    if (!timeline) {
        timeline = memory_allocate(sizeof *timeline);
        timeline->resources = json_pack("[ss]", "nvidia.com/gpu", "cpu");
        map_put(history->timelines, name, timeline);
    }
    const json_t *status = tree_get(queue, "status");
    struct point point = {.second = now / CLOCK_SECOND};
    point.figures[FIGURE_WAITING] = (double)tree_integer(status, 0, "pendingWorkloads");
    point.figures[FIGURE_RUNNING] = (double)tree_integer(status, 0, "admittedWorkloads");
    TREE_EACH_ITEM (flavor, tree_get(status, "flavorsUsage"))
        TREE_EACH_ITEM (entry, tree_get(flavor, "resources"))
            add_usage(timeline, &point, entry);

    /* More than one goes if the clock has been set back. */
    while (timeline->count > 0 && timeline->points[timeline->count - 1].second >= point.second)
        timeline->count--;
    if (repeats_last(timeline, &point))
        return;
    if (timeline->count >= MOST_POINTS)
        thin(timeline, point.second);
    timeline->points =
        memory_reserve(timeline->points, &timeline->capacity, timeline->count + 1, sizeof point);
    timeline->points[timeline->count++] = point;
}

static json_t *sample(const struct timeline *timeline, const json_t *times, size_t figure)
{
    json_t *values = json_array();
    size_t passed = 0;
    TREE_EACH_ITEM (time, times) {
        while (passed < timeline->count &&
               timeline->points[passed].second <= json_integer_value(time))
            passed++;
        json_array_append_new(
            values, units_number(passed ? timeline->points[passed - 1].figures[figure] : 0));
    }
    return values;
}

static json_t *describe_queue(const char *name, const struct timeline *timeline,
                              const json_t *times)
{
    json_t *usage = json_object();
    TREE_EACH_ITEM (resource, timeline->resources)
        tree_set(usage, sample(timeline, times, FIGURE_USAGE + resource_index),
                 tree_as_string(resource));
    return json_pack("{ss so so so}", "name", name, "waiting",
                     sample(timeline, times, FIGURE_WAITING), "running",
                     sample(timeline, times, FIGURE_RUNNING), "usage", usage);
}

json_t *history_read(const struct history *history, int64_t seconds, int64_t now)
{
    int64_t present = now / CLOCK_SECOND;
    if (seconds > present - history->first_second)
        seconds = present - history->first_second;
    if (seconds > LONGEST_SECONDS)
        seconds = LONGEST_SECONDS;
    int64_t share = MOST_SAMPLES / ((int64_t)map_size(history->timelines) + 1);
    int64_t step = step_for(seconds, share < MOST_STEPS ? share : MOST_STEPS);

    json_t *times = json_array();
    for (int64_t second = round_up(present - seconds, step); second < present; second += step)
        json_array_append_new(times, json_integer(second));
    json_array_append_new(times, json_integer(present));
    json_t *queues = json_array();
    MAP_EACH (struct timeline, timeline, history->timelines)
        json_array_append_new(queues, describe_queue(timeline_cursor.key, timeline, times));
    return json_pack("{sI so so}", "stepSeconds", (json_int_t)step, "times", times, "queues",
                     queues);
}
