#include "manager/store/attempt_table.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/store/sql.h"

#define SELECT                                                                                     \
    "SELECT id, job_id, number, api_version, kind, namespace, name, cluster, standing_order, "     \
    "progress, cause, created, charged, start_timeout, active_limit, placed_at, started_at, "      \
    "ended_at, start_deadline, end_deadline, remove_at, reason, message, placement, pods, "        \
    "status, status_before, pod_counts, pods_collected, first_failure, warnings FROM attempts "
#define OWED "(charged OR standing_order = 'remove')"

/* The columns that change, and their values. */
#define CHANGING_COLUMNS                                                                           \
    "standing_order, progress, cause, created, charged, started_at, ended_at, start_deadline, "    \
    "end_deadline, remove_at, due_at, reason, message, pods, status, pod_counts, "                 \
    "pods_collected, first_failure, warnings"
#define CHANGING_PLACES                                                                            \
    "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19"
#define CHANGING_VALUES(row, life)                                                                 \
    sql_text(lifecycle_order_name((life)->order)), sql_text(job_state_name((life)->progress)),     \
        sql_text(lifecycle_cause_name((life)->cause)), sql_integer((life)->created),               \
        sql_integer((life)->charged), sql_time((life)->started_at), sql_time((life)->ended_at),    \
        sql_time((life)->start_deadline), sql_time((life)->end_deadline),                          \
        sql_time((life)->remove_at), sql_time(lifecycle_due_time(life)),                           \
        sql_text((row)->reason ? (row)->reason : ""),                                              \
        sql_text((row)->message ? (row)->message : ""), sql_json((row)->pods),                     \
        sql_json((life)->charged ? (row)->status : NULL), sql_json((row)->pod_counts),             \
        sql_json((row)->pods_collected), sql_json((row)->first_failure), sql_json((row)->warnings)

void attempt_row_release(struct attempt_row *row)
{
    free(row->api_version);
    free(row->kind);
    free(row->namespace);
    free(row->name);
    free(row->cluster);
    free(row->reason);
    free(row->message);
    json_decref(row->placement);
    json_decref(row->pods);
    json_decref(row->pod_counts);
    json_decref(row->pods_collected);
    json_decref(row->first_failure);
    json_decref(row->warnings);
    json_decref(row->status);
    json_decref(row->status_before);
    *row = (struct attempt_row){0};
}

int attempt_table_insert(struct store *store, const struct attempt_row *row, const char *payload,
                         struct error *error)
{
    const struct lifecycle_attempt *life = &row->life;
    return sql_write(
        store,
        "INSERT INTO attempts (" CHANGING_COLUMNS ", id, job_id, number, api_version, kind, "
        "namespace, name, cluster, start_timeout, active_limit, placed_at, placement, payload, "
        "status_before) VALUES (" CHANGING_PLACES ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(CHANGING_VALUES(row, life), sql_text(row->id), sql_integer(row->job_id),
                   sql_integer(row->number), sql_text(row->api_version), sql_text(row->kind),
                   sql_text(row->namespace), sql_text(row->name), sql_text(row->cluster),
                   sql_integer(life->start_timeout), sql_time(life->active_limit),
                   sql_integer(life->placed_at), sql_json(row->placement), sql_text(payload),
                   sql_json(row->status_before)),
        error);
}

int attempt_table_update(struct store *store, const struct attempt_row *row, struct error *error)
{
    return sql_write(store,
                     "UPDATE attempts SET (" CHANGING_COLUMNS ") = (" CHANGING_PLACES "), "
                     "payload = CASE WHEN ?5 THEN payload END, "
                     "status_before = CASE WHEN ?5 THEN status_before END WHERE id = ?20",
                     SQL_VALUES(CHANGING_VALUES(row, &row->life), sql_text(row->id)), error);
}

int attempt_table_mark_created(struct store *store, struct error *error)
{
    return sql_write(store, "UPDATE attempts SET created = 1 WHERE charged", NULL, error);
}

int attempt_table_delete_removed(struct store *store, int64_t job_id, struct error *error)
{
    return sql_write(store, "DELETE FROM attempts WHERE job_id = ? AND standing_order = 'none'",
                     SQL_VALUES(sql_integer(job_id)), error);
}

static char *copy_column(sqlite3_stmt *row, int column)
{
    return text_copy(sql_column_text(row, column));
}

static int take_attempt(sqlite3_stmt *row, void *context, struct error *error)
{
    struct attempt_row *attempt = context;
    attempt_row_release(attempt);
    *attempt = (struct attempt_row){.job_id = sqlite3_column_int64(row, 1),
                                    .number = sqlite3_column_int64(row, 2),
                                    .api_version = copy_column(row, 3),
                                    .kind = copy_column(row, 4),
                                    .namespace = copy_column(row, 5),
                                    .name = copy_column(row, 6),
                                    .cluster = copy_column(row, 7),
                                    .life = {.created = sqlite3_column_int(row, 11),
                                             .charged = sqlite3_column_int(row, 12),
                                             .start_timeout = sql_column_time(row, 13),
                                             .active_limit = sql_column_time(row, 14),
                                             .placed_at = sql_column_time(row, 15),
                                             .started_at = sql_column_time(row, 16),
                                             .ended_at = sql_column_time(row, 17),
                                             .start_deadline = sql_column_time(row, 18),
                                             .end_deadline = sql_column_time(row, 19),
                                             .remove_at = sql_column_time(row, 20)},
                                    .reason = copy_column(row, 21),
                                    .message = copy_column(row, 22)};
    text_store(attempt->id, sizeof attempt->id, sql_column_text(row, 0));
    if (!lifecycle_order_parse(sql_column_text(row, 8), &attempt->life.order) ||
        !job_state_parse(sql_column_text(row, 9), &attempt->life.progress) ||
        !lifecycle_cause_parse(sql_column_text(row, 10), &attempt->life.cause))
        return error_set(error, ERROR_INTERNAL, "the database is damaged: attempt %s has no state",
                         attempt->id);
    if (sql_column_json(row, 23, &attempt->placement, error) < 0 ||
        sql_column_json(row, 24, &attempt->pods, error) < 0 ||
        sql_column_json(row, 25, &attempt->status, error) < 0 ||
        sql_column_json(row, 26, &attempt->status_before, error) < 0 ||
        sql_column_json(row, 27, &attempt->pod_counts, error) < 0 ||
        sql_column_json(row, 28, &attempt->pods_collected, error) < 0 ||
        sql_column_json(row, 29, &attempt->first_failure, error) < 0 ||
        sql_column_json(row, 30, &attempt->warnings, error) < 0)
        return -1;
    return 1;
}

int attempt_table_find(struct store *store, const char *id, struct attempt_row *row,
                       struct error *error)
{
    return sql_read(store, SELECT "WHERE id = ?", SQL_VALUES(sql_text(id)), take_attempt, row,
                    error);
}

int attempt_table_find_number(struct store *store, int64_t job_id, int64_t number,
                              struct attempt_row *row, struct error *error)
{
    return sql_read(store, SELECT "WHERE job_id = ? AND number = ?",
                    SQL_VALUES(sql_integer(job_id), sql_integer(number)), take_attempt, row, error);
}

int attempt_table_read_payload(struct store *store, const char *id, struct buffer *payload,
                               struct error *error)
{
    return sql_read_text(store, "SELECT payload FROM attempts WHERE id = ?",
                         SQL_VALUES(sql_text(id)), payload, error);
}

struct scan {
    void (*visit)(void *context, const struct attempt_row *row);
    void *context;
};

static int visit_charged(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct scan *scan = context;
    SCOPED(attempt_row_release)
    struct attempt_row attempt = {.namespace = copy_column(row, 0),
                                  .cluster = copy_column(row, 1),
                                  .life = {.charged = true, .placed_at = sql_column_time(row, 2)}};
    job_state_parse(sql_column_text(row, 3), &attempt.life.progress);
    lifecycle_cause_parse(sql_column_text(row, 4), &attempt.life.cause);
    if (sql_column_json(row, 5, &attempt.placement, error) < 0)
        return -1;
    scan->visit(scan->context, &attempt);
    return 0;
}

int attempt_table_scan_charged(struct store *store,
                               void (*visit)(void *context, const struct attempt_row *row),
                               void *context, struct error *error)
{
    int rows = sql_read(store,
                        "SELECT namespace, cluster, placed_at, progress, cause, placement "
                        "FROM attempts INDEXED BY attempts_owed WHERE " OWED " AND charged",
                        NULL, visit_charged, &(struct scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}

static int take_id(sqlite3_stmt *row, void *ids, struct error *error)
{
    (void)error;
    json_array_append_new(ids, json_string(sql_column_text(row, 0)));
    return 0;
}

static json_t *read_ids(struct store *store, const char *text, const struct sql_value *values,
                        struct error *error)
{
    json_auto_t *ids = json_array();
    return sql_read(store, text, values, take_id, ids, error) < 0 ? NULL : TAKE(ids);
}

json_t *attempt_table_of_job(struct store *store, int64_t job_id, struct error *error)
{
    return read_ids(store, "SELECT id FROM attempts WHERE job_id = ? ORDER BY number",
                    SQL_VALUES(sql_integer(job_id)), error);
}

json_t *attempt_table_owed(struct store *store, const char *cluster, struct error *error)
{
    if (!cluster)
        return read_ids(
            store, "SELECT id FROM attempts INDEXED BY attempts_owed WHERE " OWED " ORDER BY rowid",
            NULL, error);
    return read_ids(store, "SELECT id FROM attempts WHERE cluster = ? AND " OWED " ORDER BY rowid",
                    SQL_VALUES(sql_text(cluster)), error);
}

json_t *attempt_table_due(struct store *store, int64_t now, int64_t limit, struct error *error)
{
    return read_ids(store, "SELECT id FROM attempts WHERE due_at <= ? ORDER BY due_at LIMIT ?",
                    SQL_VALUES(sql_integer(now), sql_integer(limit)), error);
}

int attempt_table_first_due(struct store *store, int64_t *due_at, struct error *error)
{
    return sql_read_integer(store, "SELECT min(due_at) FROM attempts WHERE due_at IS NOT NULL",
                            NULL, due_at, error);
}
