/* How many GPU-hours a queue may use in each period of the UTC calendar. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

/* The type of a queue's condition that is true once most or all of its budget is used. */
#define BUDGET_CONDITION "BudgetLow"

enum budget_period {
    BUDGET_DAY,
    BUDGET_WEEK, /* from Monday */
    BUDGET_MONTH,
    BUDGET_QUARTER,
    BUDGET_YEAR,
    BUDGET_PERIOD_COUNT
};

struct budget {
    bool is_set;
    double gpu_hours;
    enum budget_period period;
};

/* From the annotations of a ClusterQueue or a LocalQueue. An error names the annotation, and leaves
 * the budget unset. */
int budget_read(const json_t *object, struct budget *budget, struct error *error);

/* As the annotation spells it: "day", "week" and so on. */
const char *budget_period_name(enum budget_period period);
/* The first date of the period that `date` is in, and the first of the next. */
int64_t budget_period_start(enum budget_period period, int64_t date);
int64_t budget_period_end(enum budget_period period, int64_t date);
