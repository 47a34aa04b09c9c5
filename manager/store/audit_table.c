#include "manager/store/audit_table.h"

#include "common/base/clock.h"
#include "manager/store/sql.h"

enum {
    ROWS_PER_READ = 20000,
    ROWS_PER_PRUNE = 5000
};

static struct sql_value text_or_empty(const char *text)
{
    return sql_text(text ? text : "");
}

int audit_table_add(struct store *store, const struct audit_row *row, struct error *error)
{
    return sql_write(store,
                     "INSERT INTO audit (at, user, token, verb, resource, namespace, name, detail) "
                     "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     SQL_VALUES(sql_integer(clock_now()), text_or_empty(row->user),
                                text_or_empty(row->token), text_or_empty(row->verb),
                                text_or_empty(row->resource), text_or_empty(row->namespace),
                                text_or_empty(row->name), text_or_empty(row->detail)),
                     error);
}

static int take_record(sqlite3_stmt *row, void *records, struct error *error)
{
    (void)error;
    json_t *record = json_pack("{sI ss}", "id", (json_int_t)sqlite3_column_int64(row, 0), "time",
                               clock_format(sqlite3_column_int64(row, 1)).text);
    for (int column = 2; column < sqlite3_column_count(row); column++)
        if (*sql_column_text(row, column))
            tree_set_string(record, sql_column_text(row, column), sqlite3_column_name(row, column));
    json_array_append_new(records, record);
    return 0;
}

json_t *audit_table_read(struct store *store, struct audit_query *query, struct error *error)
{
    int64_t newest = query->cursor;
    if (!newest &&
        sql_read_integer(store, "SELECT coalesce(max(id), 0) FROM audit", NULL, &newest, error) < 0)
        return NULL;
    int64_t rest = newest - ROWS_PER_READ;
    const struct audit_row *match = &query->match;
    json_auto_t *records = json_array();
    int count = sql_read(
        store,
        "SELECT id, at, user, token, verb, resource, namespace, name, detail FROM audit "
        "WHERE id <= ? AND id > ? AND at >= ? AND user = coalesce(?, user) "
        "AND resource = coalesce(?, resource) AND namespace = coalesce(?, namespace) "
        "AND name = coalesce(?, name) ORDER BY id DESC LIMIT ?",
        SQL_VALUES(sql_integer(newest), sql_integer(rest), sql_integer(query->since),
                   sql_text(match->user), sql_text(match->resource), sql_text(match->namespace),
                   sql_text(match->name), sql_integer(query->limit)),
        take_record, records, error);
    if (count < 0)
        return NULL;
    if (count == query->limit)
        rest = tree_integer(json_array_get(records, (size_t)count - 1), 0, "id") - 1;
    int64_t next_at = 0;
    if (sql_read_integer(store, "SELECT at FROM audit WHERE id <= ? ORDER BY id DESC LIMIT 1",
                         SQL_VALUES(sql_integer(rest)), &next_at, error) < 0)
        return NULL;
    query->cursor = next_at != CLOCK_NEVER && next_at >= query->since ? rest : 0;
    return TAKE(records);
}

int audit_table_prune(struct store *store, int64_t instant, struct error *error)
{
    int64_t oldest = 0;
    if (sql_read_integer(store, "SELECT at FROM audit ORDER BY id LIMIT 1", NULL, &oldest, error) <
        0)
        return -1;
    if (oldest >= instant)
        return 0;
    int result =
        sql_write(store, "DELETE FROM audit WHERE id < (SELECT min(id) FROM audit) + ? AND at < ?",
                  SQL_VALUES(sql_integer(ROWS_PER_PRUNE), sql_integer(instant)), error);
    return result < 0 ? -1 : 1;
}
