#include "manager/store/log_tail_table.h"

#include "manager/store/sql.h"

enum {
    BYTES_PER_JOB = 4 * 1024 * 1024,
    LEAST_BYTES_PER_ROW = 1024 /* so that the number of rows is bounded too */
};

int log_tail_table_save(struct store *store, const struct log_tail_row *row, struct error *error)
{
    json_auto_t *report = pod_status_encode(row->pod);
    return sql_write(store,
                     "REPLACE INTO log_tails (job_id, attempt, pod, report, text) "
                     "SELECT id, ?, ?, ?, ? FROM objects WHERE id = ?",
                     SQL_VALUES(sql_text(row->attempt), sql_text(row->pod->name), sql_json(report),
                                sql_text(row->text), sql_integer(row->job_id)),
                     error);
}

int log_tail_table_prune(struct store *store, int64_t job_id, struct error *error)
{
    return sql_write(store,
                     "DELETE FROM log_tails WHERE id IN (SELECT id FROM (SELECT id, "
                     "sum(max(?, ifnull(length(CAST(text AS BLOB)), 0))) OVER (ORDER BY id DESC) "
                     "AS bytes FROM log_tails WHERE job_id = ?) WHERE bytes > ?)",
                     SQL_VALUES(sql_integer(LEAST_BYTES_PER_ROW), sql_integer(job_id),
                                sql_integer(BYTES_PER_JOB)),
                     error);
}

int log_tail_table_delete(struct store *store, int64_t job_id, struct error *error)
{
    return sql_write(store, "DELETE FROM log_tails WHERE job_id = ?",
                     SQL_VALUES(sql_integer(job_id)), error);
}

static int take_pod(sqlite3_stmt *row, void *pods, struct error *error)
{
    json_auto_t *report = NULL;
    if (sql_column_json(row, 0, &report, error) < 0)
        return -1;
    pod_list_add(pods, pod_status_decode(report))->log_kept = sqlite3_column_int(row, 1);
    return 0;
}

int log_tail_table_pods(struct store *store, int64_t job_id, const char *attempt,
                        struct pod_list *pods, struct error *error)
{
    int rows = sql_read(store,
                        "SELECT report, typeof(text) = 'text' FROM log_tails "
                        "WHERE job_id = ? AND attempt = ? ORDER BY id",
                        SQL_VALUES(sql_integer(job_id), sql_text(attempt)), take_pod, pods, error);
    return rows < 0 ? -1 : 0;
}

int log_tail_table_read(struct store *store, int64_t job_id, const char *attempt, const char *pod,
                        struct buffer *text, struct error *error)
{
    return sql_read_text(
        store, "SELECT text FROM log_tails WHERE job_id = ? AND attempt = ? AND pod = ?",
        SQL_VALUES(sql_integer(job_id), sql_text(attempt), sql_text(pod)), text, error);
}
