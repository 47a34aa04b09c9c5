#include "manager/store/job_usage_table.h"

#include "manager/store/sql.h"

#define ENDED_BEFORE "outcome IS NOT NULL AND attempt IS NULL AND changed_at < ?"

enum {
    ROWS_PER_PRUNING = 1000
};

int job_usage_table_place(struct store *store, const struct job_usage_row *row, struct error *error)
{
    if (sql_write(store,
                  "INSERT INTO job_usage (job_id, kind, namespace, name, queue, submitted_at, "
                  "changed_at, attempt, attempts, shape, declared_time, time_limit) "
                  "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (job_id) "
                  "DO UPDATE SET queue = ?5, changed_at = ?7, attempt = ?8, attempts = ?9",
                  SQL_VALUES(sql_integer(row->job_id), sql_text(row->kind),
                             sql_text(row->namespace), sql_text(row->name), sql_text(row->queue),
                             sql_integer(row->submitted_at), sql_integer(row->changed_at),
                             sql_text(row->attempt), sql_integer(row->attempts),
                             sql_text(row->shape), sql_integer(row->times.declared),
                             sql_integer(row->times.limit)),
                  error) < 0)
        return -1;
    return sql_write(store,
                     "INSERT OR IGNORE INTO usage_shapes SELECT digest, body FROM shapes "
                     "WHERE digest = (SELECT shape FROM job_usage WHERE job_id = ?)",
                     SQL_VALUES(sql_integer(row->job_id)), error);
}

int job_usage_table_add(struct store *store, int64_t job_id, const struct job_usage_sums *sums,
                        int64_t released_at, struct error *error)
{
    return sql_write(store,
                     "UPDATE job_usage SET starting = starting + ?2, running = running + ?3, "
                     "lost = lost + ?4, gpu = gpu + ?5, cpu = cpu + ?6, "
                     "changed_at = max(changed_at, coalesce(?7, 0)), "
                     "attempt = CASE WHEN ?7 IS NULL THEN attempt END WHERE job_id = ?1",
                     SQL_VALUES(sql_integer(job_id), sql_integer(sums->time.starting),
                                sql_integer(sums->time.running), sql_integer(sums->time.lost),
                                sql_real(&sums->gpu), sql_real(&sums->cpu), sql_time(released_at)),
                     error);
}

int job_usage_table_conclude(struct store *store, int64_t job_id, const char *outcome, int64_t now,
                             struct error *error)
{
    return sql_write(store,
                     "UPDATE job_usage SET outcome = ?2, changed_at = max(changed_at, ?3) "
                     "WHERE job_id = ?1 AND outcome IS NULL",
                     SQL_VALUES(sql_integer(job_id), sql_text(outcome), sql_integer(now)), error);
}

struct scan {
    bool (*visit)(void *context, const struct job_usage_row *row);
    void *context;
    int64_t before;
    bool stopped;
};

static int visit_row(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    struct scan *scan = context;
    const struct job_usage_row usage = {
        .job_id = sqlite3_column_int64(row, 0),
        .kind = sql_column_text(row, 1),
        .namespace = sql_column_text(row, 2),
        .name = sql_column_text(row, 3),
        .queue = sql_column_text(row, 4),
        .submitted_at = sqlite3_column_int64(row, 5),
        .changed_at = sqlite3_column_int64(row, 6),
        .outcome = sql_column_text(row, 7),
        .attempt = sql_column_text(row, 8),
        .attempts = sqlite3_column_int64(row, 9),
        .sums.time.starting = sqlite3_column_int64(row, 10),
        .sums.time.running = sqlite3_column_int64(row, 11),
        .sums.time.lost = sqlite3_column_int64(row, 12),
        .sums.gpu = sqlite3_column_double(row, 13),
        .sums.cpu = sqlite3_column_double(row, 14),
        .shape = sql_column_text(row, 15),
        .times = {sqlite3_column_int64(row, 16), sqlite3_column_int64(row, 17)}};
    scan->before = usage.job_id;
    scan->stopped = !scan->visit(scan->context, &usage);
    return scan->stopped;
}

int job_usage_table_scan(struct store *store, int64_t *before,
                         bool (*visit)(void *context, const struct job_usage_row *row),
                         void *context, struct error *error)
{
    struct scan scan = {.visit = visit, .context = context, .before = *before};
    if (sql_read(store,
                 "SELECT job_id, kind, namespace, name, queue, submitted_at, changed_at, outcome, "
                 "attempt, attempts, starting, running, lost, gpu, cpu, shape, declared_time, "
                 "time_limit FROM job_usage WHERE job_id < ? ORDER BY job_id DESC",
                 SQL_VALUES(sql_integer(*before)), visit_row, &scan, error) < 0)
        return -1;
    *before = scan.before;
    return scan.stopped;
}

int job_usage_table_read_shape(struct store *store, const char *digest, struct buffer *text,
                               struct error *error)
{
    return sql_read_text(store, "SELECT body FROM usage_shapes WHERE digest = ?",
                         SQL_VALUES(sql_text(digest)), text, error);
}

int job_usage_table_prune(struct store *store, int64_t instant, struct error *error)
{
    int64_t first = 0;
    if (sql_read_integer(store, "SELECT job_id FROM job_usage WHERE " ENDED_BEFORE " LIMIT 1",
                         SQL_VALUES(sql_integer(instant)), &first, error) < 0)
        return -1;
    if (first == CLOCK_NEVER)
        return 0;
    int result = sql_write(store,
                           "DELETE FROM job_usage WHERE job_id IN "
                           "(SELECT job_id FROM job_usage WHERE " ENDED_BEFORE
                           " ORDER BY changed_at, job_id LIMIT ?)",
                           SQL_VALUES(sql_integer(instant), sql_integer(ROWS_PER_PRUNING)), error);
    return result < 0 ? -1 : 1;
}
