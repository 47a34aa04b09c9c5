#include "common/model/past_use.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/gpus.h"

void past_use_release(struct past_use *use)
{
    for (size_t i = 0; i < use->average_count; i++)
        free(use->averages[i].resource);
    free(use->averages);
    *use = (struct past_use){0};
}

size_t past_use_index(struct past_use *use, const char *resource)
{
    for (size_t i = 0; i < use->average_count; i++)
        if (text_equal(use->averages[i].resource, resource))
            return i;
    use->averages = memory_resize(use->averages, use->average_count + 1, sizeof(*use->averages));
    use->averages[use->average_count] = (struct average_use){.resource = text_copy(resource)};
    return use->average_count++;
}

static double left_after(int64_t age, int64_t half_life)
{
    return exp2(-(double)age / (double)half_life);
}

/* Every period begins at midnight, which spares most calls the calendar. */
static bool crosses_midnight(int64_t earlier, int64_t later)
{
    return earlier / CLOCK_DAY < later / CLOCK_DAY;
}

void past_use_advance(struct past_use *use, int64_t at, int64_t date, int64_t half_life)
{
    double left = left_after(at - use->at, half_life);
    for (size_t i = 0; i < use->average_count; i++)
        use->averages[i].amount *= left;
    /* A date that is set back keeps the totals, so that it renews no budget. */
    for (enum budget_period period = 0; period < BUDGET_PERIOD_COUNT; period++)
        if (crosses_midnight(use->date, date) && use->date < budget_period_start(period, date))
            use->gpu_time[period] = 0;
    use->at = at;
    use->date = date;
}

void past_use_add(struct past_use *use, size_t index, double amount, int64_t start, int64_t end,
                  int64_t half_life)
{
    if (end > use->at)
        end = use->at;
    if (end <= start)
        return;
    struct average_use *average = &use->averages[index];
    average->amount +=
        amount * left_after(use->at - end, half_life) * (1 - left_after(end - start, half_life));
    if (!gpus_include(average->resource))
        return;
    int64_t offset = use->date - use->at;
    for (enum budget_period period = 0; period < BUDGET_PERIOD_COUNT; period++) {
        int64_t from = start;
        if (crosses_midnight(start + offset, use->date))
            from = budget_period_start(period, use->date) - offset;
        use->gpu_time[period] += amount * fmax(0, (double)(end - (from > start ? from : start)));
    }
}

json_t *past_use_encode(const struct past_use *use)
{
    json_t *encoded =
        json_pack("{sI sI}", "at", (json_int_t)use->at, "date", (json_int_t)use->date);
    for (enum budget_period period = 0; period < BUDGET_PERIOD_COUNT; period++)
        tree_set(encoded, json_real(use->gpu_time[period]), "gpuMilliseconds",
                 budget_period_name(period));
    for (size_t i = 0; i < use->average_count; i++)
        tree_set(encoded, json_real(use->averages[i].amount), "averages",
                 use->averages[i].resource);
    return encoded;
}

struct past_use past_use_decode(const json_t *encoded)
{
    struct past_use use = {.at = tree_integer(encoded, 0, "at"),
                           .date = tree_integer(encoded, 0, "date")};
    for (enum budget_period period = 0; period < BUDGET_PERIOD_COUNT; period++)
        use.gpu_time[period] =
            json_number_value(tree_get(encoded, "gpuMilliseconds", budget_period_name(period)));
    TREE_EACH_MEMBER (resource, amount, tree_get(encoded, "averages")) {
        size_t index = past_use_index(&use, resource);
        use.averages[index].amount = json_number_value(amount);
    }
    return use;
}
