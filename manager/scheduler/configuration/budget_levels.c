#include "manager/scheduler/configuration/budget_levels.h"

#include <math.h>

#include "manager/scheduler/support/tally.h"

/* The part of a budget at which each level begins. */
static const double level_starts[] = {
    [BUDGET_LOW] = 0.8, [BUDGET_VERY_LOW] = 0.95, [BUDGET_SPENT] = 1};

/* In GPUs times milliseconds, as is the next. */
static double used_in_period(const struct budget_reading *reading, int64_t now)
{
    const struct past_use *totals = reading->totals;
    enum budget_period period = reading->budget.period;
    int64_t date = now + reading->offset;
    int64_t start = budget_period_start(period, date);
    return (totals->date < start ? 0 : totals->gpu_time[period]) +
           reading->gpus * fmax(0, (double)tally_min(now - totals->at, date - start));
}

static double start_of_level(const struct budget_reading *reading, enum budget_level level)
{
    return round(reading->budget.gpu_hours * CLOCK_HOUR * level_starts[level]);
}

enum budget_level budget_level_at(const struct budget_reading *reading, int64_t now)
{
    if (!reading->budget.is_set)
        return BUDGET_AMPLE;
    double used = used_in_period(reading, now);
    enum budget_level level = BUDGET_SPENT;
    while (level > BUDGET_AMPLE && used < start_of_level(reading, level))
        level--;
    return level;
}

static int64_t renewal_after(const struct budget_reading *reading, int64_t now)
{
    int64_t offset = reading->offset;
    return budget_period_end(reading->budget.period, now + offset) - offset;
}

/* When the present rate takes it to a level that it has not reached; CLOCK_NEVER if the period ends
 * first. */
static int64_t time_of_level(const struct budget_reading *reading, enum budget_level level,
                             int64_t now)
{
    double gpus = reading->gpus;
    double left = start_of_level(reading, level) - used_in_period(reading, now);
    if (left <= 0 || left >= gpus * (double)(renewal_after(reading, now) - now))
        return CLOCK_NEVER;
    return now + (int64_t)ceil(left / gpus);
}

struct budget_standing budget_standing_at(const struct budget_reading *reading, int64_t now)
{
    if (!reading->budget.is_set)
        return (struct budget_standing){0};
    int64_t offset = reading->offset;
    int64_t spent_at = time_of_level(reading, BUDGET_SPENT, now);
    return (struct budget_standing){reading->budget, budget_level_at(reading, now),
                                    used_in_period(reading, now) / CLOCK_HOUR,
                                    renewal_after(reading, now) + offset,
                                    spent_at == CLOCK_NEVER ? spent_at : spent_at + offset};
}

int64_t budget_next_change(const struct budget_reading *reading, enum budget_level level,
                           bool is_in_use)
{
    const struct past_use *totals = reading->totals;
    if (!reading->budget.is_set)
        return CLOCK_NEVER;
    int64_t next =
        level == BUDGET_SPENT ? CLOCK_NEVER : time_of_level(reading, level + 1, totals->at);
    if (is_in_use || totals->gpu_time[reading->budget.period] > 0)
        return (int64_t)tally_min(next, renewal_after(reading, totals->at));
    return next;
}
