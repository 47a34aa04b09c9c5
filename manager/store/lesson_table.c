#include "manager/store/lesson_table.h"

#include "manager/store/sql.h"

enum {
    KEPT_OF_QUEUE = 256,
    KEPT_IN_ALL = 4096,
    PRUNING_INTERVAL = 64
};

static json_t *encode(const struct placement *placement)
{
    SCOPED_FREE struct pod_set_placement *sets =
        memory_allocate_array(placement->pod_set_count + 1, sizeof *sets);
    for (size_t index = 0; index < placement->pod_set_count; index++) {
        sets[index] = placement->pod_sets[index];
        sets[index].node_count = 0;
        sets[index].node_selector = sets[index].tolerations = NULL;
    }
    return placement_encode(&(struct placement){.cluster_queue = placement->cluster_queue,
                                                .namespace = placement->namespace,
                                                .queue = placement->queue,
                                                .priority = placement->priority,
                                                .pod_sets = sets,
                                                .pod_set_count = placement->pod_set_count,
                                                .run_time = placement->run_time});
}

/* The busiest queues come here most often, so they give way before a quiet one is forgotten. */
static int prune(struct store *store, const struct placement *latest, struct error *error)
{
    if (sql_write(store,
                  "DELETE FROM lessons WHERE id IN (SELECT id FROM lessons WHERE namespace = ? AND "
                  "queue = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
                  SQL_VALUES(sql_text(latest->namespace), sql_text(latest->queue),
                             sql_integer(KEPT_OF_QUEUE)),
                  error) < 0)
        return -1;
    return sql_write(store,
                     "DELETE FROM lessons WHERE id <= "
                     "(SELECT id FROM lessons ORDER BY id DESC LIMIT 1 OFFSET ?)",
                     SQL_VALUES(sql_integer(KEPT_IN_ALL)), error);
}

int lesson_table_add(struct store *store, const struct placement *placement, int64_t ran_for,
                     struct error *error)
{
    json_auto_t *encoded = encode(placement);
    int64_t id = 0;
    if (sql_write(store,
                  "INSERT INTO lessons (namespace, queue, ran_for, placement) VALUES (?, ?, ?, ?)",
                  SQL_VALUES(sql_text(placement->namespace), sql_text(placement->queue),
                             sql_integer(ran_for), sql_json(encoded)),
                  error) < 0 ||
        sql_read_integer(store, "SELECT max(id) FROM lessons", NULL, &id, error) < 0)
        return -1;
    return id % PRUNING_INTERVAL == 0 ? prune(store, placement, error) : 0;
}

struct scan {
    void (*visit)(void *context, const struct placement *placement, int64_t ran_for);
    void *context;
};

static int visit_lesson(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct scan *scan = context;
    json_auto_t *encoded = NULL;
    if (sql_column_json(row, 0, &encoded, error) < 0)
        return -1;
    SCOPED(placement_release) struct placement placement = placement_decode(encoded);
    scan->visit(scan->context, &placement, sqlite3_column_int64(row, 1));
    return 0;
}

int lesson_table_scan(struct store *store,
                      void (*visit)(void *context, const struct placement *placement,
                                    int64_t ran_for),
                      void *context, struct error *error)
{
    int rows = sql_read(store, "SELECT placement, ran_for FROM lessons ORDER BY id", NULL,
                        visit_lesson, &(struct scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}
