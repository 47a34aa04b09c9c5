#include "manager/store/link_table.h"

#include "common/base/clock.h"
#include "manager/store/sql.h"

#define COLUMNS                                                                                    \
    "resource, key, uid, revision, content, marks, record, lingers, status, is_final, "            \
    "sent_status, "                                                                                \
    "echoed_status"

int link_table_save(struct store *store, const struct link_row *row, struct error *error)
{
    return sql_write(
        store, "REPLACE INTO links (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(sql_text(row->resource), sql_text(row->key), sql_text(row->uid),
                   sql_integer(row->revision), sql_text(row->content), sql_text(row->marks),
                   sql_text(row->record), sql_integer(row->lingers), sql_text(row->status),
                   sql_integer(row->is_final), sql_text(row->sent_status),
                   sql_text(row->echoed_status)),
        error);
}

int link_table_delete(struct store *store, const char *resource, const char *key,
                      struct error *error)
{
    return sql_write(store, "DELETE FROM links WHERE resource = ? AND key = ?",
                     SQL_VALUES(sql_text(resource), sql_text(key)), error);
}

struct scan {
    void (*visit)(void *context, const struct link_row *row);
    void *context;
};

static int visit_link(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    const struct scan *scan = context;
    scan->visit(scan->context,
                &(struct link_row){sql_column_text(row, 0), sql_column_text(row, 1),
                                   sql_column_text(row, 2), sqlite3_column_int64(row, 3),
                                   sql_column_text(row, 4), sql_column_text(row, 5),
                                   sql_column_text(row, 6), sqlite3_column_int(row, 7),
                                   sql_column_text(row, 8), sqlite3_column_int(row, 9),
                                   sql_column_text(row, 10), sql_column_text(row, 11)});
    return 0;
}

int link_table_scan(struct store *store, const char *resource, const char *after, int64_t limit,
                    void (*visit)(void *context, const struct link_row *row), void *context,
                    struct error *error)
{
    return sql_read(store,
                    "SELECT " COLUMNS " FROM links WHERE resource = ? AND key > ? "
                    "ORDER BY key LIMIT ?",
                    SQL_VALUES(sql_text(resource), sql_text(after), sql_integer(limit)), visit_link,
                    &(struct scan){visit, context}, error);
}

int link_table_read_position(struct store *store, const char *resource, int64_t *position,
                             struct error *error)
{
    if (sql_read_integer(store, "SELECT value FROM settings WHERE name = 'watched/' || ?",
                         SQL_VALUES(sql_text(resource)), position, error) < 0)
        return -1;
    *position = *position == CLOCK_NEVER ? 0 : *position;
    return 0;
}

int link_table_save_position(struct store *store, const char *resource, int64_t position,
                             struct error *error)
{
    return sql_write(store, "REPLACE INTO settings VALUES ('watched/' || ?, ?)",
                     SQL_VALUES(sql_text(resource), sql_integer(position)), error);
}

int link_table_clear(struct store *store, struct error *error)
{
    if (sql_write(store, "DELETE FROM links", NULL, error) < 0)
        return -1;
    return sql_write(store, "DELETE FROM settings WHERE name LIKE 'watched/%'", NULL, error);
}
