#include "manager/store/cluster_table.h"

#include "common/base/text.h"
#include "manager/store/sql.h"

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
    return sql_write(
        store, "REPLACE INTO clusters (name, identity, last_heard) VALUES (?, ?, ?)",
        SQL_VALUES(sql_text(name), sql_text(row->identity), sql_integer(row->last_heard)), error);
}

int cluster_table_delete(struct store *store, const char *name, struct error *error)
{
    return sql_write(store, "DELETE FROM clusters WHERE name = ?", SQL_VALUES(sql_text(name)),
                     error);
}
