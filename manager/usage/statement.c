#include "manager/usage/statement.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/usage/units.h"

enum {
    MOST_ITEMS = 100000
};

static const char *const dimensions[] = {"namespace", "queue", "cluster", "flavor"};

enum {
    SUM_GPU,
    SUM_CPU,
    SUM_PREEMPTED_GPU,
    SUM_PREEMPTED_CPU,
    SUM_COUNT
};

static const char *const sum_names[SUM_COUNT] = {"gpuHours", "cpuHours", "preemptedGpuHours",
                                                 "preemptedCpuHours"};

struct item {
    char *key;
    json_t *names;
    double sums[SUM_COUNT]; /* as in struct usage_amounts */
};

struct statement {
    size_t by[COUNT_OF(dimensions)];
    size_t by_count;
    int64_t since;
    int64_t until;
    json_t *namespaces;
    int64_t next_period;
    int64_t now;
    int64_t complete_since;
    struct map *items;
    struct buffer key;
};

static int add_dimension(struct statement *statement, const char *name, struct error *error)
{
    size_t dimension = 0;
    while (dimension < COUNT_OF(dimensions) && !text_equal(name, dimensions[dimension]))
        dimension++;
    if (text_equal(name, STATEMENT_BY_JOB))
        return error_set(error, ERROR_BAD_REQUEST,
                         "by: job goes with nothing else; each job shows its namespace and queue");
    if (dimension == COUNT_OF(dimensions))
        return error_set(error, ERROR_BAD_REQUEST,
                         "by: \"%.64s\" is not one of namespace, queue, cluster, flavor and job",
                         name);
    for (size_t index = 0; index < statement->by_count; index++)
        if (statement->by[index] == dimension)
            return error_set(error, ERROR_BAD_REQUEST, "by: %s is given twice", name);
    statement->by[statement->by_count++] = dimension;
    return 0;
}

static int check_edge(const char *name, int64_t instant, struct error *error)
{
    if (instant < 0)
        return error_set(error, ERROR_BAD_REQUEST, "%s: must not be before 1970", name);
    if (instant == CLOCK_NEVER || instant % USAGE_PERIOD == 0)
        return 0;
    int64_t earlier = instant - instant % USAGE_PERIOD;
    return error_set(error, ERROR_BAD_REQUEST,
                     "%s: usage is kept by the quarter of an hour, so use %s or %s", name,
                     clock_format(earlier).text, clock_format(earlier + USAGE_PERIOD).text);
}

int statement_check_range(const struct statement_query *query, struct error *error)
{
    if (check_edge("since", query->since, error) < 0 ||
        check_edge("until", query->until, error) < 0)
        return -1;
    if (query->until <= query->since)
        return error_set(error, ERROR_BAD_REQUEST, "until: must be later than since, which is %s",
                         clock_format(query->since).text);
    return 0;
}

static int read_query(struct statement *statement, const struct statement_query *query,
                      struct error *error)
{
    SCOPED_FREE char *names = text_copy(query->by);
    for (char *rest = names; rest;)
        if (add_dimension(statement, strsep(&rest, ","), error) < 0)
            return -1;
    return statement_check_range(query, error);
}

struct statement *statement_create(const struct statement_query *query, struct error *error)
{
    struct statement *statement = memory_allocate(sizeof *statement);
    *statement = (struct statement){.since = query->since,
                                    .until = query->until,
                                    .namespaces = json_incref(query->namespaces),
                                    .next_period = query->since / USAGE_PERIOD,
                                    .items = map_create()};
    if (read_query(statement, query, error) == 0)
        return statement;
    statement_destroy(statement);
    return NULL;
}

static void item_free(void *argument)
{
    struct item *item = argument;
    json_decref(item->names);
    free(item->key);
    free(item);
}

void statement_destroy(struct statement *statement)
{
    map_destroy(statement->items, item_free);
    json_decref(statement->namespaces);
    buffer_release(&statement->key);
    free(statement);
}

static struct item *item_for(struct statement *statement, const struct usage_row *row)
{
    const char *const values[] = {row->namespace, row->queue, row->cluster, row->flavor};
    buffer_truncate(&statement->key, 0);
    for (size_t index = 0; index < statement->by_count; index++) {
        buffer_append_text(&statement->key, values[statement->by[index]]);
        buffer_append_text(&statement->key, "\n");
    }
    struct item *item = map_get(statement->items, buffer_text(&statement->key));
    if (item)
        return item;
    item = memory_allocate(sizeof *item);
    *item = (struct item){.key = text_copy(buffer_text(&statement->key)), .names = json_object()};
    for (size_t index = 0; index < statement->by_count; index++)
        tree_set_string(item->names, values[statement->by[index]],
                        dimensions[statement->by[index]]);
    map_put(statement->items, item->key, item);
    return item;
}

static double part_in_range(const struct statement *statement, const struct usage_row *row,
                            const struct usage_amounts *amounts)
{
    int64_t from = statement->since / USAGE_PERIOD;
    int64_t to = statement->until / USAGE_PERIOD;
    int64_t between = (row->last_period < to ? row->last_period : to) -
                      (row->first_period < from ? from : row->first_period + 1);
    return (row->first_period >= from && row->first_period < to ? amounts->first : 0) +
           (between > 0 ? amounts->each * (double)between : 0) +
           (row->last_period >= from && row->last_period < to ? amounts->last : 0);
}

static bool counts_namespace(const struct statement *statement, const char *namespace)
{
    return !statement->namespaces || tree_contains_string(statement->namespaces, namespace);
}

static void add_row(void *context, const struct usage_row *row)
{
    struct statement *statement = context;
    double gpu = part_in_range(statement, row, &row->gpu);
    double cpu = part_in_range(statement, row, &row->cpu);
    if ((gpu == 0 && cpu == 0) || !counts_namespace(statement, row->namespace))
        return;
    double *sums = item_for(statement, row)->sums;
    sums[SUM_GPU] += gpu;
    sums[SUM_CPU] += cpu;
    sums[SUM_PREEMPTED_GPU] += row->preempted ? gpu : 0;
    sums[SUM_PREEMPTED_CPU] += row->preempted ? cpu : 0;
}

static int check_size(const struct statement *statement, struct error *error)
{
    if (map_size(statement->items) <= MOST_ITEMS)
        return 0;
    return error_set(error, ERROR_BAD_REQUEST,
                     "by: there would be more than %d rows; group by less, or narrow the range",
                     MOST_ITEMS);
}

int statement_step(struct statement *statement, struct store *store, int64_t now,
                   struct error *error)
{
    statement->now = now;
    int more = usage_table_scan(store, &statement->next_period, add_row, statement, error);
    if (more == 0 && usage_table_complete_since(store, &statement->complete_since, error) < 0)
        return -1;
    return more >= 0 && check_size(statement, error) < 0 ? -1 : more;
}

int statement_add_span(struct statement *statement, const struct metering_span *span,
                       struct error *error)
{
    metering_measure(span, add_row, statement);
    return check_size(statement, error);
}

static int compare_items(const void *left, const void *right)
{
    const struct item *first = left;
    const struct item *second = right;
    for (size_t sum = SUM_GPU; sum <= SUM_CPU; sum++)
        if (first->sums[sum] != second->sums[sum])
            return first->sums[sum] > second->sums[sum] ? -1 : 1;
    return strcmp(first->key, second->key);
}

static json_t *with_hours(json_t *object, const double *sums)
{
    for (size_t sum = 0; sum < SUM_COUNT; sum++)
        tree_set(object, units_number(sums[sum] / CLOCK_HOUR), sum_names[sum]);
    return object;
}

json_t *statement_describe_range(const struct statement_query *query, int64_t now,
                                 int64_t complete_since)
{
    int64_t present = now > query->since ? now : query->since;
    json_t *reply = json_pack("{ss ss}", "since", clock_format(query->since).text, "until",
                              clock_format(query->until < present ? query->until : present).text);
    if (complete_since > query->since)
        tree_set_string(reply, clock_format(complete_since).text, "completeSince");
    return reply;
}

json_t *statement_describe(const struct statement *statement)
{
    SCOPED_FREE struct item *sorted =
        memory_allocate_array(map_size(statement->items) + 1, sizeof *sorted);
    size_t count = 0;
    MAP_EACH (struct item, item, statement->items)
        sorted[count++] = *item;
    qsort(sorted, count, sizeof *sorted, compare_items);

    json_t *items = json_array();
    double total[SUM_COUNT] = {0};
    for (const struct item *item = sorted; item < sorted + count; item++) {
        json_array_append_new(items, with_hours(json_copy(item->names), item->sums));
        for (size_t sum = 0; sum < SUM_COUNT; sum++)
            total[sum] += item->sums[sum];
    }
    json_t *by = json_array();
    for (size_t index = 0; index < statement->by_count; index++)
        json_array_append_new(by, json_string(dimensions[statement->by[index]]));
    const struct statement_query range = {.since = statement->since, .until = statement->until};
    json_t *reply = statement_describe_range(&range, statement->now, statement->complete_since);
    tree_set(reply, by, "by");
    tree_set(reply, items, "items");
    tree_set(reply, with_hours(json_object(), total), "total");
    return reply;
}

int64_t statement_present(const struct statement_query *query)
{
    return query->frozen_at ? query->frozen_at : clock_steady();
}
