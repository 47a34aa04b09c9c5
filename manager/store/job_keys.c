#include "manager/store/job_keys.h"

#include "manager/store/sql.h"

struct scan {
    bool (*visit)(void *context, const struct job_key *key);
    void *context;
};

static int visit_key(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    const struct scan *scan = context;
    const struct job_key key = {sql_column_text(row, 0), sql_column_text(row, 1),
                                sqlite3_column_int(row, 2)};
    return !scan->visit(scan->context, &key);
}

int job_keys_scan(struct store *store, const char *resource, const char *namespace,
                  const char *name, bool (*visit)(void *context, const struct job_key *key),
                  void *context, struct error *error)
{
    int rows = sql_read(
        store,
        "SELECT namespace, name, EXISTS (SELECT 1 FROM attempts WHERE job_id = objects.id) "
        "FROM objects WHERE resource = ? AND (namespace, name) >= (?, ?) ORDER BY namespace, name",
        SQL_VALUES(sql_text(resource), sql_text(namespace), sql_text(name)), visit_key,
        &(struct scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}
