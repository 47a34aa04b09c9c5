#include "manager/store/work_table.h"

#include "manager/store/sql.h"

static int take_work(sqlite3_stmt *row, void *by_cluster, struct error *error)
{
    json_t *work = NULL;
    if (sql_column_json(row, 1, &work, error) < 0)
        return -1;
    json_object_set_new(by_cluster, sql_column_text(row, 0), work);
    return 0;
}

json_t *work_table_read(struct store *store, int64_t job_id, struct error *error)
{
    json_auto_t *by_cluster = json_object();
    int rows = sql_read(store, "SELECT cluster, body FROM finished_work WHERE job_id = ?",
                        SQL_VALUES(sql_integer(job_id)), take_work, by_cluster, error);
    return rows < 0 ? NULL : TAKE(by_cluster);
}

int work_table_save(struct store *store, int64_t job_id, const char *cluster, const json_t *work,
                    struct error *error)
{
    return sql_write(store, "REPLACE INTO finished_work (job_id, cluster, body) VALUES (?, ?, ?)",
                     SQL_VALUES(sql_integer(job_id), sql_text(cluster), sql_json(work)), error);
}

int work_table_delete(struct store *store, int64_t job_id, struct error *error)
{
    return sql_write(store, "DELETE FROM finished_work WHERE job_id = ?",
                     SQL_VALUES(sql_integer(job_id)), error);
}
