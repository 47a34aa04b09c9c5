#include "manager/scheduler/configuration/queue_budgets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

enum budget_level budgets_level(const struct local_queue_facts *local)
{
    enum budget_level own = meter_level(local->meter);
    enum budget_level shared = meter_level(queue_meter(local->queue));
    return own > shared ? own : shared;
}

char *budgets_describe(const struct budget_standing *standing)
{
    const struct budget *budget = &standing->budget;
    if (budget->gpu_hours == 0)
        return text_copy("has a budget of 0 GPU-hours");
    /* The nudge keeps a rounding error from showing 80% as 79%. */
    SCOPED_FREE char *part =
        standing->level == BUDGET_SPENT
            ? text_copy("spent")
            : text_format("used %.0f%% of", floor(100 * standing->used / budget->gpu_hours + 1e-9));
    SCOPED_FREE char *outlook = standing->spent_on == CLOCK_NEVER
                                    ? NULL
                                    : text_format("; at the present rate it is spent at %s",
                                                  clock_format(standing->spent_on).text);
    return text_format("has %s its budget of %.10g GPU-hours a %s, which renews at %s%s", part,
                       budget->gpu_hours, budget_period_name(budget->period),
                       clock_format(standing->renews_on).text, outlook ? outlook : "");
}

/* The date at which it ceases to hold jobs; 0 if it holds none. */
static int64_t end_of_hold(const struct budget_standing *standing)
{
    if (standing->level != BUDGET_SPENT)
        return 0;
    return standing->budget.gpu_hours == 0 ? CLOCK_NEVER : standing->renews_on;
}

char *budgets_describe_lowest(const struct local_queue_facts *local, int64_t *held_until)
{
    struct budget_standing own = meter_present_standing(local->meter);
    struct budget_standing shared = meter_present_standing(queue_meter(local->queue));
    bool is_own = own.level != shared.level ? own.level > shared.level
                                            : end_of_hold(&own) >= end_of_hold(&shared);
    *held_until = end_of_hold(is_own ? &own : &shared);
    SCOPED_FREE char *state = budgets_describe(is_own ? &own : &shared);
    return is_own ? text_format("LocalQueue %s %s", strchr(local->key, '/') + 1, state)
                  : text_format("ClusterQueue %s %s", queue_name(local->queue), state);
}
