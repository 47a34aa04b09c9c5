#include "manager/scheduler/explanation/explain_use.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/configuration/queue_budgets.h"
#include "manager/scheduler/configuration/routing.h"

static void append(json_t *details, char *sentence)
{
    if (sentence)
        json_array_append_new(details, tree_new_string(sentence));
    free(sentence);
}

void explain_use(const struct configuration *configuration, const struct shape *shape, int64_t now,
                 json_t *details)
{
    const struct local_queue *local = routing_find_local_queue(configuration, shape);
    const struct local_queue_facts *facts = local_queue_facts(local);
    if (queue_rules(facts->queue)->by_past_use) {
        SCOPED_FREE char *use =
            facts->weight > 0 ? text_format("stands at %.3g", local_queue_past_use(local, now))
                              : text_copy("has a weight of 0, so it goes last");
        append(details, text_format("ClusterQueue %s serves first the LocalQueue with the least "
                                    "past use, and %s %s",
                                    queue_name(facts->queue), shape->queue, use));
    }
    append(details, routing_warn_of_budget(configuration, shape));
}

void explain_use_set_budget(json_t *status, const struct meter *meter)
{
    static const char *const reasons[] = {[BUDGET_AMPLE] = "Ample",
                                          [BUDGET_LOW] = "Low",
                                          [BUDGET_VERY_LOW] = "VeryLow",
                                          [BUDGET_SPENT] = "Spent"};
    struct budget_standing standing = meter_sampled_standing(meter);
    if (!standing.budget.is_set)
        return;
    json_t *budget = tree_ensure(status, "budget");
    tree_set(budget, json_sprintf("%.10g", standing.budget.gpu_hours), "gpuHours");
    tree_set_string(budget, budget_period_name(standing.budget.period), "period");
    tree_set(budget, json_sprintf("%.4f", standing.used), "usedGpuHours");
    /* An unused budget is not looked at when its period turns, so no date of it would stay true. */
    if (standing.used > 0)
        tree_set_string(budget, clock_format(standing.renews_on).text, "renewsAt");
    SCOPED_FREE char *state = standing.level == BUDGET_AMPLE
                                  ? text_copy("has used less than 80% of its budget")
                                  : budgets_describe(&standing);
    json_array_append_new(tree_get(status, "conditions"),
                          json_pack("{ss ss ss so}", "type", BUDGET_CONDITION, "status",
                                    standing.level == BUDGET_AMPLE ? "False" : "True", "reason",
                                    reasons[standing.level], "message",
                                    json_sprintf("It %s", state)));
}

/* An average needs finer units than an amount has. New reference. */
static json_t *format_average(const struct average_use *average)
{
    double units = average->amount / (text_equal(average->resource, "cpu") ? 1000 : 1);
    return units >= 1e6 || units < 0.5e-6 ? json_sprintf("%.0f", units)
           : units >= 1                   ? json_sprintf("%.0fm", 1e3 * units)
                                          : json_sprintf("%.0fu", 1e6 * units);
}

void explain_use_set_averages(json_t *status, const struct local_queue_facts *local)
{
    if (!queue_rules(local->queue)->by_past_use)
        return;
    const struct past_use *totals = meter_totals(local->meter);
    json_t *shown = tree_ensure(status, "fairSharing", "admissionFairSharingStatus");
    json_t *consumed = tree_ensure(shown, "consumedResources");
    for (size_t i = 0; i < totals->average_count; i++)
        tree_set(consumed, format_average(&totals->averages[i]), totals->averages[i].resource);
    tree_set_string(shown, clock_format(totals->date).text, "lastUpdate");
    /* Kueue's schema requires it, and Kueue too leaves it at 0. */
    tree_set(status, json_integer(0), "fairSharing", "weightedShare");
}
