#include "manager/store/usage_table.h"

#include "manager/store/sql.h"

#define COLUMNS                                                                                    \
    "last_period, first_period, namespace, queue, cluster, flavor, preempted, gpu_first, "         \
    "gpu_each, gpu_last, cpu_first, cpu_each, cpu_last"
#define COMPLETE_SINCE "'usage complete since'"

enum {
    ROWS_PER_STEP = 5000
};

int usage_table_add(struct store *store, const struct usage_row *row, struct error *error)
{
    return sql_write(
        store,
        "INSERT INTO usage (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (last_period, first_period, namespace, queue, cluster, flavor, preempted) "
        "DO UPDATE SET gpu_first = gpu_first + ?8, gpu_each = gpu_each + ?9, "
        "gpu_last = gpu_last + ?10, cpu_first = cpu_first + ?11, cpu_each = cpu_each + ?12, "
        "cpu_last = cpu_last + ?13",
        SQL_VALUES(sql_integer(row->last_period), sql_integer(row->first_period),
                   sql_text(row->namespace), sql_text(row->queue), sql_text(row->cluster),
                   sql_text(row->flavor), sql_integer(row->preempted), sql_real(&row->gpu.first),
                   sql_real(&row->gpu.each), sql_real(&row->gpu.last), sql_real(&row->cpu.first),
                   sql_real(&row->cpu.each), sql_real(&row->cpu.last)),
        error);
}

struct scan {
    void (*visit)(void *context, const struct usage_row *row);
    void *context;
    int64_t period;
    int rows;
    bool stopped;
};

static struct usage_amounts column_amounts(sqlite3_stmt *row, int column)
{
    return (struct usage_amounts){sqlite3_column_double(row, column),
                                  sqlite3_column_double(row, column + 1),
                                  sqlite3_column_double(row, column + 2)};
}

static int visit_row(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    struct scan *scan = context;
    const struct usage_row usage = {.last_period = sqlite3_column_int64(row, 0),
                                    .first_period = sqlite3_column_int64(row, 1),
                                    .namespace = sql_column_text(row, 2),
                                    .queue = sql_column_text(row, 3),
                                    .cluster = sql_column_text(row, 4),
                                    .flavor = sql_column_text(row, 5),
                                    .preempted = sqlite3_column_int(row, 6),
                                    .gpu = column_amounts(row, 7),
                                    .cpu = column_amounts(row, 10)};
    scan->stopped = ++scan->rows > ROWS_PER_STEP && usage.last_period != scan->period;
    scan->period = usage.last_period;
    if (!scan->stopped)
        scan->visit(scan->context, &usage);
    return scan->stopped;
}

int usage_table_scan(struct store *store, int64_t *period,
                     void (*visit)(void *context, const struct usage_row *row), void *context,
                     struct error *error)
{
    struct scan scan = {.visit = visit, .context = context, .period = *period};
    if (sql_read(store, "SELECT " COLUMNS " FROM usage WHERE last_period >= ? ORDER BY last_period",
                 SQL_VALUES(sql_integer(*period)), visit_row, &scan, error) < 0)
        return -1;
    *period = scan.period;
    return scan.stopped;
}

int usage_table_prune(struct store *store, int64_t instant, struct error *error)
{
    int64_t newest = 0;
    if (sql_read_integer(
            store,
            "SELECT max(last_period) FROM (SELECT last_period FROM usage "
            "WHERE last_period < ? ORDER BY last_period LIMIT ?)",
            SQL_VALUES(sql_integer(instant / USAGE_PERIOD), sql_integer(ROWS_PER_STEP)), &newest,
            error) < 0)
        return -1;
    if (newest == CLOCK_NEVER)
        return 0;
    if (sql_write(store, "DELETE FROM usage WHERE last_period <= ?",
                  SQL_VALUES(sql_integer(newest)), error) < 0 ||
        sql_write(store, "REPLACE INTO settings VALUES (" COMPLETE_SINCE ", ?)",
                  SQL_VALUES(sql_integer((newest + 1) * USAGE_PERIOD)), error) < 0)
        return -1;
    return 1;
}

int usage_table_complete_since(struct store *store, int64_t *instant, struct error *error)
{
    return sql_read_integer(
        store, "SELECT coalesce((SELECT value FROM settings WHERE name = " COMPLETE_SINCE "), 0)",
        NULL, instant, error);
}
