#include "manager/store/object_table.h"

#include <string.h>

#include "common/base/text.h"
#include "manager/store/sealing.h"
#include "manager/store/sql.h"

#define SELECT "SELECT id, resource, namespace, name, body FROM objects "

struct scan {
    const struct store *store;
    const struct object_filter *filter;
    bool (*visit)(void *context, const struct object_row *row);
    void *context;
};

static bool comes_after(const struct object_row *row, const struct object_filter *filter)
{
    if (!filter->after_name)
        return true;
    int order = strcmp(row->namespace, filter->after_namespace);
    return order > 0 || (order == 0 && strcmp(row->name, filter->after_name) > 0);
}

/* Each query uses its best index, and this applies the rest of the filter. */
static int visit_row(sqlite3_stmt *statement, void *context, struct error *error)
{
    const struct scan *scan = context;
    const struct object_filter *filter = scan->filter;
    struct object_row row = {.id = sqlite3_column_int64(statement, 0),
                             .resource = sql_column_text(statement, 1),
                             .namespace = sql_column_text(statement, 2),
                             .name = sql_column_text(statement, 3)};
    if ((filter->namespace && !text_equal(filter->namespace, row.namespace)) ||
        (filter->name && !text_equal(filter->name, row.name)) || !comes_after(&row, filter))
        return 0;
    row.text = sql_column_text(statement, 4);
    row.length = (size_t)sqlite3_column_bytes(statement, 4);
    SCOPED(buffer_release) struct buffer plain = {0};
    if (sealing_covers(row.resource)) {
        if (sealing_decrypt(scan->store, &row, &plain, error) < 0)
            return -1;
        row.text = plain.bytes;
        row.length = plain.length;
    }
    return !scan->visit(scan->context, &row);
}

static int run_scan(struct store *store, struct scan *scan, struct error *error)
{
    const struct object_filter *filter = scan->filter;
    struct sql_value resource = sql_text(filter->resource);
    if (filter->id)
        return sql_read(store, SELECT "WHERE id = ?", SQL_VALUES(sql_integer(filter->id)),
                        visit_row, scan, error);
    if (filter->expired_by)
        return sql_read(store, SELECT "WHERE expires_at <= ? ORDER BY expires_at",
                        SQL_VALUES(sql_integer(filter->expired_by)), visit_row, scan, error);
    if (filter->ended_by)
        return sql_read(
            store, SELECT "WHERE (subject IS NOT NULL) = ? AND ended_at <= ? ORDER BY ended_at",
            SQL_VALUES(sql_integer(filter->events), sql_integer(filter->ended_by)), visit_row, scan,
            error);
    if (filter->subject)
        return sql_read(store,
                        SELECT "INDEXED BY objects_by_subject WHERE subject = ? AND resource = ? "
                               "ORDER BY namespace, name",
                        SQL_VALUES(sql_text(filter->subject), resource), visit_row, scan, error);
    if (filter->namespace && filter->name)
        return sql_read(store, SELECT "WHERE resource = ? AND namespace = ? AND name = ?",
                        SQL_VALUES(resource, sql_text(filter->namespace), sql_text(filter->name)),
                        visit_row, scan, error);
    if (filter->namespace) {
        bool resumes = filter->after_name && text_equal(filter->after_namespace, filter->namespace);
        return sql_read(store,
                        SELECT "WHERE resource = ? AND namespace = ? AND name > ? ORDER BY name",
                        SQL_VALUES(resource, sql_text(filter->namespace),
                                   sql_text(resumes ? filter->after_name : "")),
                        visit_row, scan, error);
    }
    bool resumes = filter->after_name;
    return sql_read(store,
                    SELECT "WHERE resource = ? AND (namespace, name) > (?, ?) "
                           "ORDER BY namespace, name",
                    SQL_VALUES(resource, sql_text(resumes ? filter->after_namespace : ""),
                               sql_text(resumes ? filter->after_name : "")),
                    visit_row, scan, error);
}

int object_table_scan(struct store *store, const struct object_filter *filter,
                      bool (*visit)(void *context, const struct object_row *row), void *context,
                      struct error *error)
{
    return run_scan(store, &(struct scan){store, filter, visit, context}, error) < 0 ? -1 : 0;
}

/* The text to store. If that is not the row's own, it is also left in `sealed` to be freed. */
static const char *stored_text(struct store *store, const struct object_row *row, char **sealed,
                               struct error *error)
{
    if (!sealing_covers(row->resource))
        return row->text;
    *sealed = sealing_encrypt(store, row, error);
    return *sealed;
}

int object_table_insert(struct store *store, const struct object_row *row, struct error *error)
{
    SCOPED_FREE char *sealed = NULL;
    const char *text = stored_text(store, row, &sealed, error);
    if (!text)
        return -1;
    return sql_write(store,
                     "INSERT INTO objects (id, resource, namespace, name, subject, ended_at, "
                     "body) VALUES (?, ?, ?, ?, ?, ?, ?)",
                     SQL_VALUES(sql_integer(row->id), sql_text(row->resource),
                                sql_text(row->namespace), sql_text(row->name),
                                sql_text(row->subject), sql_time(row->ended_at), sql_text(text)),
                     error);
}

int object_table_update(struct store *store, const struct object_row *row, struct error *error)
{
    SCOPED_FREE char *sealed = NULL;
    const char *text = stored_text(store, row, &sealed, error);
    if (!text)
        return -1;
    return sql_write(store, "UPDATE objects SET body = ? WHERE id = ?",
                     SQL_VALUES(sql_text(text), sql_integer(row->id)), error);
}

int object_table_delete(struct store *store, int64_t id, struct error *error)
{
    return sql_write(store, "DELETE FROM objects WHERE id = ?", SQL_VALUES(sql_integer(id)), error);
}

int object_table_set_expiry(struct store *store, int64_t id, int64_t expires_at,
                            struct error *error)
{
    return sql_write(store, "UPDATE objects SET expires_at = ? WHERE id = ?",
                     SQL_VALUES(sql_time(expires_at), sql_integer(id)), error);
}

int object_table_first_expiry(struct store *store, int64_t *expires_at, struct error *error)
{
    return sql_read_integer(store,
                            "SELECT min(expires_at) FROM objects WHERE expires_at IS NOT NULL",
                            NULL, expires_at, error);
}

int object_table_set_ended(struct store *store, int64_t id, int64_t ended_at, struct error *error)
{
    return sql_write(store, "UPDATE objects SET ended_at = ? WHERE id = ?",
                     SQL_VALUES(sql_time(ended_at), sql_integer(id)), error);
}

int object_table_first_ended(struct store *store, bool events, int64_t *ended_at,
                             struct error *error)
{
    return sql_read_integer(store,
                            "SELECT ended_at FROM objects WHERE (subject IS NOT NULL) = ? AND "
                            "ended_at IS NOT NULL ORDER BY ended_at LIMIT 1",
                            SQL_VALUES(sql_integer(events)), ended_at, error);
}
