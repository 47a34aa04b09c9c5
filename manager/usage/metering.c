#include "manager/usage/metering.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/gpus.h"
#include "manager/usage/peak.h"
#include "manager/usage/units.h"

/* What a placement holds of one flavor. */
struct holding {
    const char *flavor;
    double gpus;
    double cores;
};

struct holdings {
    struct holding *items;
    size_t count;
    size_t capacity;
};

static struct holding *holding_of(struct holdings *holdings, const char *flavor)
{
    for (size_t index = 0; index < holdings->count; index++)
        if (text_equal(holdings->items[index].flavor, flavor))
            return &holdings->items[index];
    holdings->items = memory_reserve(holdings->items, &holdings->capacity, holdings->count + 1,
                                     sizeof *holdings->items);
    holdings->items[holdings->count] = (struct holding){.flavor = flavor};
    return &holdings->items[holdings->count++];
}

static void find_holdings(const struct placement *placement, struct holdings *holdings)
{
    SCOPED(peak_release) struct peak peak = {0};
    peak_add_placement(&peak, placement);
    for (size_t index = 0; index < peak.count; index++) {
        const struct peak_item *item = &peak.items[index];
        if (gpus_include(item->resource))
            holding_of(holdings, item->flavor)->gpus += (double)item->amount;
        else if (text_equal(item->resource, "cpu"))
            holding_of(holdings, item->flavor)->cores += units_of_amount("cpu", item->amount);
    }
}

static struct usage_amounts spread(double amount, int64_t start, int64_t end)
{
    if (start / USAGE_PERIOD == end / USAGE_PERIOD)
        return (struct usage_amounts){.first = amount * (double)(end - start)};
    return (struct usage_amounts){.first = amount * (double)(USAGE_PERIOD - start % USAGE_PERIOD),
                                  .each = amount * USAGE_PERIOD,
                                  .last = amount * (double)(end % USAGE_PERIOD)};
}

struct metering_span metering_span_until(const struct attempt_row *attempt,
                                         const struct placement *placement, int64_t end)
{
    /* Its first charge is booked a moment before it is placed. */
    int64_t placed = attempt->life.placed_at;
    return (struct metering_span){
        attempt, placement, attempt->charged_since > placed ? attempt->charged_since : placed, end};
}

struct metering_span metering_last_span(const struct attempt_row *attempt, int64_t now)
{
    return metering_span_until(attempt, &attempt->placement,
                               attempt->life.charged ? now : attempt->life.ended_at);
}

void metering_measure(const struct metering_span *span,
                      void (*visit)(void *context, const struct usage_row *row), void *context)
{
    if (span->end <= span->start)
        return;
    /* Its length is from the steady clock, and it is dated by its end. */
    int64_t end = clock_date_of(span->end);
    int64_t start = end - (span->end - span->start);
    const struct attempt_row *attempt = span->attempt;
    const struct placement *placement = span->placement;
    struct holdings holdings = {0};
    find_holdings(placement, &holdings);
    for (size_t index = 0; index < holdings.count; index++) {
        const struct holding *holding = &holdings.items[index];
        const struct usage_row row = {.first_period = start / USAGE_PERIOD,
                                      .last_period = end / USAGE_PERIOD,
                                      .namespace = attempt->namespace,
                                      .queue =
                                          placement->cluster_queue ? placement->cluster_queue : "",
                                      .cluster = attempt->cluster,
                                      .flavor = holding->flavor,
                                      .preempted = attempt->life.cause == CAUSE_PREEMPTED &&
                                                   !job_state_is_finished(attempt->life.progress),
                                      .gpu = spread(holding->gpus, start, end),
                                      .cpu = spread(holding->cores, start, end)};
        visit(context, &row);
    }
    free(holdings.items);
}

static double sum_of(const struct usage_row *row, const struct usage_amounts *amounts)
{
    int64_t between = row->last_period - row->first_period - 1;
    return amounts->first + (between > 0 ? amounts->each * (double)between : 0) + amounts->last;
}

static void add_to_total(void *context, const struct usage_row *row)
{
    struct metering_total *total = context;
    total->gpu += sum_of(row, &row->gpu);
    total->cpu += sum_of(row, &row->cpu);
}

struct metering_total metering_sum(const struct metering_span *span)
{
    struct metering_total total = {0};
    metering_measure(span, add_to_total, &total);
    return total;
}

struct recording {
    struct store *store;
    struct error *error;
    int result;
};

static void store_row(void *context, const struct usage_row *row)
{
    struct recording *recording = context;
    if (recording->result == 0)
        recording->result = usage_table_add(recording->store, row, recording->error);
}

int metering_record(struct store *store, const struct metering_span *span, struct error *error)
{
    struct recording recording = {store, error, 0};
    metering_measure(span, store_row, &recording);
    return recording.result;
}
