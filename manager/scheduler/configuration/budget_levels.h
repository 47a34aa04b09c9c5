/* How much of a GPU-hour budget is used, and when that will next change. */
#pragma once

#include "common/model/past_use.h"

enum budget_level {
    BUDGET_AMPLE,
    BUDGET_LOW,      /* 80% is used */
    BUDGET_VERY_LOW, /* 95% */
    BUDGET_SPENT
};

struct budget_standing {
    struct budget budget; /* the rest is 0 unless this is set */
    enum budget_level level;
    double used;       /* GPU-hours */
    int64_t renews_on; /* a date */
    int64_t spent_on;  /* at the present rate; CLOCK_NEVER if it lasts until it renews */
};

/* What a meter shows of a budget. */
struct budget_reading {
    struct budget budget;
    const struct past_use *totals;
    double gpus;    /* held since the totals' moment */
    int64_t offset; /* a date is an instant plus this */
};

enum budget_level budget_level_at(const struct budget_reading *reading, int64_t now);
struct budget_standing budget_standing_at(const struct budget_reading *reading, int64_t now);
/* The first instant after the totals' moment at which it passes `level`, or at which a period that
 * has seen use ends; or CLOCK_NEVER. `is_in_use` says that something is held. */
int64_t budget_next_change(const struct budget_reading *reading, enum budget_level level,
                           bool is_in_use);
