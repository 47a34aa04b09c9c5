#include "manager/scheduler/configuration/queue_budgets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

bool budgets_are_spent(const struct local_queue_facts *local, const struct queue *queue)
{
    return meter_level(local->meter) == BUDGET_SPENT ||
           meter_level(queue_meter(queue)) == BUDGET_SPENT;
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
    return text_format("has %s its budget of %.10g GPU-hours a %s, which renews at %s", part,
                       budget->gpu_hours, budget_period_name(budget->period),
                       clock_format(standing->renews_on).text);
}

/* The date at which it ceases to hold jobs; 0 if it holds none. */
static int64_t end_of_hold(const struct budget_standing *standing)
{
    if (standing->level != BUDGET_SPENT)
        return 0;
    return standing->budget.gpu_hours == 0 ? CLOCK_NEVER : standing->renews_on;
}

char *budgets_describe_hold(const struct local_queue_facts *local, int64_t *renews_on)
{
    struct budget_standing own = meter_present_standing(local->meter);
    struct budget_standing shared = meter_present_standing(queue_meter(local->queue));
    bool is_own = end_of_hold(&own) >= end_of_hold(&shared);
    *renews_on = end_of_hold(is_own ? &own : &shared);
    SCOPED_FREE char *state = budgets_describe(is_own ? &own : &shared);
    return is_own ? text_format("LocalQueue %s %s", strchr(local->key, '/') + 1, state)
                  : text_format("ClusterQueue %s %s", queue_name(local->queue), state);
}
