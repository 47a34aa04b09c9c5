#include "manager/usage/ledger.h"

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

static void add_pod_set(struct holdings *holdings, const json_t *pod_set)
{
    TREE_EACH_MEMBER (resource, quantity, tree_get(pod_set, "requests")) {
        bool is_gpu = units_is_gpu(resource);
        if (!is_gpu && !text_equal(resource, "cpu"))
            continue;
        double amount = units_whole(resource, quantity) * (double)tree_integer(pod_set, 0, "count");
        if (amount <= 0)
            continue;
        struct holding *holding = holding_of(holdings, tree_string(pod_set, "flavors", resource));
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

void ledger_measure(const struct attempt_row *attempt, int64_t now,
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
    TREE_EACH_ITEM (pod_set, tree_get(attempt->placement, "podSets"))
        add_pod_set(&holdings, pod_set);
    for (size_t index = 0; index < holdings.count; index++) {
        const struct holding *holding = &holdings.items[index];
        const struct usage_row row = {.first_period = start / USAGE_PERIOD,
                                      .last_period = end / USAGE_PERIOD,
                                      .namespace = attempt->namespace,
                                      .queue = tree_string(attempt->placement, "clusterQueue"),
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

int ledger_record(struct store *store, const struct attempt_row *attempt, struct error *error)
{
    struct recording recording = {store, error, 0};
    ledger_measure(attempt, clock_date_of(attempt->life.ended_at), store_row, &recording);
    return recording.result;
}
