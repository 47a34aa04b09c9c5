#include "manager/usage/metering.h"

#include <stdlib.h>

#include "common/base/text.h"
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

static const char *flavor_of(const struct pod_set_placement *pod_set, const char *resource)
{
    for (size_t index = 0; index < pod_set->flavor_count; index++)
        if (text_equal(pod_set->flavors[index].resource, resource))
            return pod_set->flavors[index].flavor;
    return "";
}

static void add_pod_set(struct holdings *holdings, const struct pod_set_placement *pod_set)
{
    for (size_t index = 0; index < pod_set->requests.count; index++) {
        const struct resource_amount *request = &pod_set->requests.items[index];
        bool is_gpu = units_is_gpu(request->resource);
        if (!is_gpu && !text_equal(request->resource, "cpu"))
            continue;
        double amount =
            units_of_amount(request->resource, request->amount) * (double)pod_set->count;
        if (amount <= 0)
            continue;
        struct holding *holding = holding_of(holdings, flavor_of(pod_set, request->resource));
        *(is_gpu ? &holding->gpus : &holding->cores) += amount;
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

void metering_measure(const struct attempt_row *attempt, int64_t now,
                      void (*visit)(void *context, const struct usage_row *row), void *context)
{
    /* Its length is from the steady clock, and it is dated by its end. */
    int64_t last = attempt->life.charged ? clock_steady() : attempt->life.ended_at;
    int64_t skew = clock_date_of(last) - last;
    int64_t start = attempt->life.placed_at + skew;
    int64_t end = attempt->life.charged ? now : last + skew;
    if (end <= start)
        return;
    struct holdings holdings = {0};
    const struct placement *placement = &attempt->placement;
    for (size_t index = 0; index < placement->pod_set_count; index++)
        add_pod_set(&holdings, &placement->pod_sets[index]);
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

int metering_record(struct store *store, const struct attempt_row *attempt, struct error *error)
{
    struct recording recording = {store, error, 0};
    metering_measure(attempt, clock_date_of(attempt->life.ended_at), store_row, &recording);
    return recording.result;
}
