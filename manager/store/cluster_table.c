#include "manager/store/cluster_table.h"

#include "common/base/text.h"
#include "manager/store/keeper.h"
#include "manager/store/sql.h"

#define FORGETTING "'forgetting/'"

static int take_cluster(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    struct cluster_row *cluster = context;
    text_store(cluster->identity, sizeof cluster->identity, sql_column_text(row, 0));
    cluster->last_heard = sqlite3_column_int64(row, 1);
    return 1;
}

int cluster_table_find(struct store *store, const char *name, struct cluster_row *row,
                       struct error *error)
{
    return sql_read(store, "SELECT identity, last_heard FROM clusters WHERE name = ?",
                    SQL_VALUES(sql_text(name)), take_cluster, row, error);
}

int cluster_table_save(struct store *store, const char *name, const struct cluster_row *row,
                       struct error *error)
{
    struct cluster_row old;
    int found = cluster_table_find(store, name, &old, error);
    if (found < 0)
        return -1;
    if (!found || !text_equal(old.identity, row->identity)) {
        keeper_note_change(store);
        if (cluster_table_set_forgetting(store, name, false, error) < 0)
            return -1;
    }
    return sql_write(
        store, "REPLACE INTO clusters (name, identity, last_heard) VALUES (?, ?, ?)",
        SQL_VALUES(sql_text(name), sql_text(row->identity), sql_integer(row->last_heard)), error);
}

int cluster_table_delete(struct store *store, const char *name, struct error *error)
{
    keeper_note_change(store);
    return sql_write(store, "DELETE FROM clusters WHERE name = ?", SQL_VALUES(sql_text(name)),
                     error);
}

int cluster_table_is_forgetting(struct store *store, const char *name, struct error *error)
{
    return sql_read(store,
                    "SELECT 1 FROM settings WHERE name = " FORGETTING " || ? AND value != ''",
                    SQL_VALUES(sql_text(name)), NULL, NULL, error);
}

int cluster_table_set_forgetting(struct store *store, const char *name, bool forgets,
                                 struct error *error)
{
    keeper_note_change(store);
    return sql_write(store,
                     forgets ? "REPLACE INTO settings VALUES (" FORGETTING " || ?, 'yes')"
                             : "DELETE FROM settings WHERE name = " FORGETTING " || ?",
                     SQL_VALUES(sql_text(name)), error);
}

struct scan {
    void (*visit_pin)(void *context, const char *name, const char *identity);
    void (*visit_name)(void *context, const char *name);
    void *context;
};

static int pass_cluster(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    const struct scan *scan = context;
    if (scan->visit_pin)
        scan->visit_pin(scan->context, sql_column_text(row, 0), sql_column_text(row, 1));
    else
        scan->visit_name(scan->context, sql_column_text(row, 0));
    return 0;
}

int cluster_table_scan(struct store *store,
                       void (*visit)(void *context, const char *name, const char *identity),
                       void *context, struct error *error)
{
    int rows = sql_read(store, "SELECT name, identity FROM clusters", NULL, pass_cluster,
                        &(struct scan){.visit_pin = visit, .context = context}, error);
    return rows < 0 ? -1 : 0;
}

int cluster_table_scan_forgetting(struct store *store,
                                  void (*visit)(void *context, const char *name), void *context,
                                  struct error *error)
{
    int rows = sql_read(store,
                        "SELECT substr(name, length(" FORGETTING ") + 1) FROM settings "
                        "WHERE name GLOB 'forgetting/*' AND value != ''",
                        NULL, pass_cluster, &(struct scan){.visit_name = visit, .context = context},
                        error);
    return rows < 0 ? -1 : 0;
}
