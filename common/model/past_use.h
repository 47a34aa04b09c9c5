/* What a queue's attempts have used up to one moment: enough to go on from, however long the
 * history behind it. A value owns its resources, and starts from {0}. */
#pragma once

#include "common/base/clock.h"
#include "common/model/budget.h"

/* Totals that are older than the longest period are forgotten. */
#define PAST_USE_KEPT (366 * CLOCK_DAY)

struct average_use {
    char *resource;
    double amount; /* see quantity.h; a moment's use counts half as much after each half-life */
};

struct past_use {
    int64_t at;   /* on the steady clock */
    int64_t date; /* the same moment */
    /* GPUs times milliseconds, in the day, the week and so on that the moment is in. All are kept,
     * so that a budget that is set or changed in mid-period knows what that period has used. */
    double gpu_time[BUDGET_PERIOD_COUNT];
    struct average_use *averages;
    size_t average_count;
};

void past_use_release(struct past_use *use);
/* The resource's place in `averages`, where it is added if it is missing. */
size_t past_use_index(struct past_use *use, const char *resource);

/* Moves on to a moment that is not earlier, as if nothing had been used meanwhile. */
void past_use_advance(struct past_use *use, int64_t at, int64_t date, int64_t half_life);
/* Counts an amount of the resource at `index` that was held between two instants, up to `at`. */
void past_use_add(struct past_use *use, size_t index, double amount, int64_t start, int64_t end,
                  int64_t half_life);

/* The form in which it is stored. The first gives a new reference. */
json_t *past_use_encode(const struct past_use *use);
struct past_use past_use_decode(const json_t *encoded);
