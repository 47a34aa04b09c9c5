#include "manager/scheduler/outlook/habits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/map.h"
#include "common/base/memory.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15) /* its multiples spread evenly */

enum {
    SAMPLES = 512,
    ENOUGH_SAMPLES = 8,
    WHOLE_CROWD = 64,
    MOST_QUEUES = 2048,
    GUESS_WORK = 30
};

struct samples {
    float latest[SAMPLES];
    float sorted[SAMPLES];
    size_t count; /* of all that it has had */
    bool is_sorted;
};

struct habit {
    struct samples shares;  /* of their stated times, that jobs ran for */
    struct samples lengths; /* of the jobs that stated none */
};

struct habits {
    struct map *queues;
};

struct habits *habits_create(void)
{
    struct habits *habits = memory_allocate(sizeof *habits);
    habits->queues = map_create();
    return habits;
}

void habits_destroy(struct habits *habits)
{
    map_destroy(habits->queues, free);
    free(habits);
}

static bool is_stated(struct run_time time)
{
    return time.basis >= RUN_DECLARED;
}

void habits_learn(struct habits *habits, const struct placement *placement, int64_t ran_for)
{
    struct habit *habit = map_get(habits->queues, placement->cluster_queue);
    if (!habit && (!placement->cluster_queue || map_size(habits->queues) == MOST_QUEUES))
        return;
    if (!habit)
        map_put(habits->queues, placement->cluster_queue, habit = memory_allocate(sizeof *habit));
    struct run_time time = placement->run_time;
    struct samples *samples = is_stated(time) ? &habit->shares : &habit->lengths;
    samples->latest[samples->count++ % SAMPLES] =
        (float)ran_for / (float)(is_stated(time) ? time.length : 1);
    samples->is_sorted = false;
}

static int compare_samples(const void *left, const void *right)
{
    return (*(const float *)left > *(const float *)right) -
           (*(const float *)left < *(const float *)right);
}

static size_t count_up_to(const float *sorted, size_t count, double value)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (sorted[middle] <= value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

int64_t habits_guess(struct habits *habits, const struct habit_question *question, int64_t *work)
{
    struct run_time planned = question->planned;
    struct habit *habit = map_get(habits->queues, question->queue);
    *work += GUESS_WORK;
    if (!habit)
        return planned.length;
    struct samples *samples = is_stated(planned) ? &habit->shares : &habit->lengths;
    size_t count = MIN(samples->count, SAMPLES);
    if (!samples->is_sorted) {
        memcpy(samples->sorted, samples->latest, sizeof samples->sorted);
        qsort(samples->sorted, count, sizeof *samples->sorted, compare_samples);
        samples->is_sorted = true;
        *work += GUESS_WORK * (int64_t)count;
    }
    double unit = is_stated(planned) ? (double)planned.length : 1;
    size_t outlived = count_up_to(samples->sorted, count, (double)question->age / unit);
    if (count - outlived < ENOUGH_SAMPLES)
        return planned.length;
    double draw = ldexp((double)((uint64_t)question->job_id * GOLDEN_RATIO >> 11), -53);
    double place = 0.5 + (draw - 0.5) * fmin((double)question->crowd / WHOLE_CROWD, 1);
    int64_t length =
        llround(unit * samples->sorted[outlived + (size_t)(place * (double)(count - outlived))]);
    return planned.basis == RUN_LIMIT ? MIN(length, planned.length) : length;
}
