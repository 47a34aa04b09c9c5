#include "manager/views/past_use_seeds.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/usage/statement.h"

/* By namespace and ClusterQueue, the name of the one LocalQueue, or null if there are several. New
 * reference. */
static json_t *index_local_queues(struct objects *objects, struct error *error)
{
    json_auto_t *locals = objects_list(objects, resource_by_kind(NULL, "LocalQueue"), NULL, error);
    json_t *index = locals ? json_object() : NULL;
    TREE_EACH_ITEM (local, locals) {
        const char *target = tree_string(local, "spec", "clusterQueue");
        json_t *targets = tree_ensure(index, object_namespace(local));
        json_object_set_new(targets, target,
                            json_object_get(targets, target) ? json_null()
                                                             : json_string(object_name(local)));
    }
    return index;
}

/* New reference. */
static json_t *draw_statement(struct store *store, int64_t since, int64_t date, struct error *error)
{
    struct statement *statement = statement_create(
        &(struct statement_query){"namespace,queue", since, .until = CLOCK_NEVER}, error);
    if (!statement)
        return NULL;
    int more = 1;
    while (more > 0)
        more = statement_step(statement, store, date, error);
    json_t *drawn = more == 0 ? statement_describe(statement) : NULL;
    statement_destroy(statement);
    return drawn;
}

static void add_hours(struct map *seeds, const char *queue, enum budget_period period, double hours)
{
    struct past_use *use = map_get(seeds, queue);
    if (!use) {
        use = memory_allocate(sizeof(*use));
        map_put(seeds, queue, use);
    }
    use->gpu_time[period] += hours * CLOCK_HOUR;
}

static int sum_period(struct store *store, const json_t *locals, enum budget_period period,
                      int64_t date, struct map *seeds, struct error *error)
{
    json_auto_t *statement = draw_statement(store, budget_period_start(period, date), date, error);
    TREE_EACH_ITEM (item, tree_get(statement, "items")) {
        const char *namespace = tree_string(item, "namespace");
        const char *queue = tree_string(item, "queue");
        const char *name = tree_string(locals, namespace, queue);
        SCOPED_FREE char *local = text_format("%s/%s", namespace, name);
        double hours = json_number_value(tree_get(item, "gpuHours"));
        if (*queue)
            add_hours(seeds, queue, period, hours);
        if (*name)
            add_hours(seeds, local, period, hours);
    }
    return statement ? 0 : -1;
}

int past_use_seeds_find(struct jobs *jobs, int64_t now,
                        void (*visit)(void *context, const char *queue, struct past_use use),
                        void *context, struct error *error)
{
    json_auto_t *locals = index_local_queues(jobs_objects(jobs), error);
    int64_t date = clock_date_of(now);
    struct map *seeds = map_create();
    int result = locals ? 0 : -1;
    for (enum budget_period period = 0; result == 0 && period < BUDGET_PERIOD_COUNT; period++)
        result = sum_period(jobs_store(jobs), locals, period, date, seeds, error);
    MAP_EACH (struct past_use, use, result == 0 ? seeds : NULL) {
        use->at = now;
        use->date = date;
        visit(context, use_cursor.key, *use);
    }
    map_destroy(seeds, free);
    return result;
}
