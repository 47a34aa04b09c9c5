#include "manager/store/job_table.h"

#include "common/base/text.h"
#include "manager/store/sql.h"

#define COLUMNS "id, state, shape, since, hold, attempts, retries, time_used, avoided, home"

static int take_job(sqlite3_stmt *row, void *context, struct error *error)
{
    struct job_row *job = context;
    *job = (struct job_row){.id = sqlite3_column_int64(row, 0),
                            .life = {.since = sqlite3_column_int64(row, 3),
                                     .hold = sqlite3_column_int(row, 4),
                                     .attempts = sqlite3_column_int64(row, 5),
                                     .retries = sqlite3_column_int64(row, 6),
                                     .time_used = sqlite3_column_int64(row, 7)}};
    text_store(job->shape, sizeof job->shape, sql_column_text(row, 2));
    text_store(job->home, sizeof job->home, sql_column_text(row, 9));
    if (!job_state_parse(sql_column_text(row, 1), &job->life.state))
        return error_set(error, ERROR_INTERNAL, "the database is damaged: job %lld has no state",
                         (long long)job->id);
    return sql_column_json(row, 8, &job->avoided, error);
}

int job_table_find(struct store *store, int64_t id, struct job_row *row, struct error *error)
{
    return sql_read(store, "SELECT " COLUMNS " FROM jobs WHERE id = ?", SQL_VALUES(sql_integer(id)),
                    take_job, row, error);
}

int job_table_save(struct store *store, const struct job_row *row, struct error *error)
{
    const struct lifecycle_job *life = &row->life;
    return sql_write(store, "REPLACE INTO jobs (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     SQL_VALUES(sql_integer(row->id), sql_text(job_state_name(life->state)),
                                sql_text(row->shape), sql_integer(life->since),
                                sql_integer(life->hold), sql_integer(life->attempts),
                                sql_integer(life->retries), sql_integer(life->time_used),
                                sql_json(row->avoided), sql_text(*row->home ? row->home : NULL)),
                     error);
}

int job_table_delete(struct store *store, int64_t id, struct error *error)
{
    return sql_write(store, "DELETE FROM jobs WHERE id = ?", SQL_VALUES(sql_integer(id)), error);
}

struct scan {
    int (*visit)(void *context, const struct job_row *row, struct error *error);
    void *context;
};

static int visit_job(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct scan *scan = context;
    struct job_row job;
    if (take_job(row, &job, error) < 0)
        return -1;
    int result = scan->visit(scan->context, &job, error);
    json_decref(job.avoided);
    return result;
}

int job_table_scan(struct store *store,
                   int (*visit)(void *context, const struct job_row *row, struct error *error),
                   void *context, struct error *error)
{
    int rows = sql_read(store, "SELECT " COLUMNS " FROM jobs ORDER BY id", NULL, visit_job,
                        &(struct scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}

int shape_table_insert(struct store *store, const char *digest, const char *text,
                       struct error *error)
{
    return sql_write(store, "REPLACE INTO shapes (digest, body) VALUES (?, ?)",
                     SQL_VALUES(sql_text(digest), sql_text(text)), error);
}

int shape_table_delete(struct store *store, const char *digest, struct error *error)
{
    return sql_write(store, "DELETE FROM shapes WHERE digest = ?", SQL_VALUES(sql_text(digest)),
                     error);
}

static int take_shape(sqlite3_stmt *row, void *shape, struct error *error)
{
    return sql_column_json(row, 0, shape, error);
}

json_t *shape_table_get(struct store *store, const char *digest, struct error *error)
{
    json_t *shape = NULL;
    if (sql_read(store, "SELECT body FROM shapes WHERE digest = ?", SQL_VALUES(sql_text(digest)),
                 take_shape, &shape, error) == 0)
        error_set(error, ERROR_INTERNAL, "the database is damaged: shape %s is missing", digest);
    return shape;
}
