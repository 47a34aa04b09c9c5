#include "manager/store/record_table.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/store/sql.h"

void record_row_release(struct record_row *row)
{
    free(row->wanted);
    free(row->settled);
    *row = (struct record_row){0};
}

static int take_record(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    *(struct record_row *)context = (struct record_row){
        sqlite3_column_int(row, 0), text_copy((const char *)sqlite3_column_text(row, 1)),
        text_copy((const char *)sqlite3_column_text(row, 2))};
    return 1;
}

int record_table_find(struct store *store, int64_t origin_id, struct record_row *row,
                      struct error *error)
{
    return sql_read(store, "SELECT is_due, wanted, settled FROM records WHERE origin_id = ?",
                    SQL_VALUES(sql_integer(origin_id)), take_record, row, error);
}

int record_table_want(struct store *store, int64_t origin_id, const char *wanted,
                      struct error *error)
{
    return sql_write(store,
                     "INSERT INTO records (origin_id, is_due, wanted) VALUES (?1, 1, ?2) "
                     "ON CONFLICT (origin_id) DO UPDATE SET is_due = 1, wanted = ?2",
                     SQL_VALUES(sql_integer(origin_id), sql_text(wanted)), error);
}

int record_table_settle(struct store *store, int64_t origin_id, const char *settled,
                        struct error *error)
{
    return sql_write(store,
                     "INSERT INTO records (origin_id, is_due, settled) VALUES (?1, 0, ?2) "
                     "ON CONFLICT (origin_id) DO UPDATE SET settled = ?2",
                     SQL_VALUES(sql_integer(origin_id), sql_text(settled)), error);
}

int record_table_confirm(struct store *store, int64_t origin_id, struct error *error)
{
    return sql_write(store, "UPDATE records SET is_due = 0, wanted = NULL WHERE origin_id = ?",
                     SQL_VALUES(sql_integer(origin_id)), error);
}

int record_table_delete(struct store *store, int64_t origin_id, struct error *error)
{
    return sql_write(store, "DELETE FROM records WHERE origin_id = ?",
                     SQL_VALUES(sql_integer(origin_id)), error);
}

struct scan {
    void (*visit)(void *context, int64_t origin_id);
    void *context;
};

static int visit_due(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    const struct scan *scan = context;
    scan->visit(scan->context, sqlite3_column_int64(row, 0));
    return 0;
}

int record_table_scan_due(struct store *store, void (*visit)(void *context, int64_t origin_id),
                          void *context, struct error *error)
{
    int rows = sql_read(store, "SELECT origin_id FROM records WHERE is_due ORDER BY origin_id",
                        NULL, visit_due, &(struct scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}
