#include "manager/store/past_use_table.h"

#include "manager/store/sql.h"

/* They are few, and are kept among the settings. */
#define PREFIX "'past use/'"
#define IS_PAST_USE "name GLOB 'past use/*'"

int past_use_table_save(struct store *store, const char *queue, const struct past_use *use,
                        struct error *error)
{
    json_auto_t *encoded = past_use_encode(use);
    return sql_write(store, "REPLACE INTO settings VALUES (" PREFIX " || ?, ?)",
                     SQL_VALUES(sql_text(queue), sql_json(encoded)), error);
}

int past_use_table_prune(struct store *store, int64_t instant, struct error *error)
{
    return sql_write(
        store, "DELETE FROM settings WHERE " IS_PAST_USE " AND json_extract(value, '$.at') < ?",
        SQL_VALUES(sql_integer(instant)), error);
}

struct scan {
    void (*visit)(void *context, const char *queue, struct past_use use);
    void *context;
};

static int visit_row(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct scan *scan = context;
    json_auto_t *encoded = NULL;
    if (sql_column_json(row, 1, &encoded, error) < 0)
        return -1;
    scan->visit(scan->context, sql_column_text(row, 0), past_use_decode(encoded));
    return 0;
}

int past_use_table_scan(struct store *store,
                        void (*visit)(void *context, const char *queue, struct past_use use),
                        void *context, struct error *error)
{
    return sql_read(store,
                    "SELECT substr(name, length(" PREFIX ") + 1), value FROM settings "
                    "WHERE " IS_PAST_USE,
                    NULL, visit_row, &(struct scan){visit, context}, error);
}
