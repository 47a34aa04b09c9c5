#include "manager/store/object_table.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/document/overlay.h"
#include "manager/store/sealing.h"
#include "manager/store/sql.h"

#define COLUMNS "SELECT id, resource, namespace, name, body, overlay FROM "
#define WITH_STATES " LEFT JOIN origin_states USING (id) "
#define SELECT COLUMNS "objects" WITH_STATES
#define SELECT_EXPIRING COLUMNS "expiries CROSS JOIN objects USING (id)" WITH_STATES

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

int object_table_join(int64_t id, const char *manifest, size_t length, const char *overlay,
                      struct buffer *joined, struct error *error)
{
    if (overlay_apply(manifest, length, overlay, "status", joined))
        return 0;
    return error_set(error, ERROR_INTERNAL, "the database is damaged: cannot read object %lld",
                     (long long)id);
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
    const char *overlay = sql_column_text(statement, 5);
    if ((*overlay && object_table_join(row.id, row.text, row.length, overlay, &plain, error) < 0) ||
        (sealing_covers(row.resource) && sealing_decrypt(scan->store, &row, &plain, error) < 0))
        return -1;
    if (plain.bytes) {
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
        return sql_read(
            store, SELECT_EXPIRING "WHERE expiries.expires_at <= ? ORDER BY expiries.expires_at",
            SQL_VALUES(sql_integer(filter->expired_by)), visit_row, scan, error);
    if (filter->ended_by)
        return sql_read(store,
                        SELECT_EXPIRING
                        "WHERE is_event = ? AND expiries.ended_at <= ? ORDER BY expiries.ended_at",
                        SQL_VALUES(sql_integer(filter->events), sql_integer(filter->ended_by)),
                        visit_row, scan, error);
    if (filter->subject)
        return sql_read(store,
                        COLUMNS "objects INDEXED BY objects_by_subject" WITH_STATES
                                "WHERE subject = ? AND resource = ? "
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

int object_table_has(struct store *store, int64_t id, struct error *error)
{
    return sql_read(store, "SELECT 1 FROM objects WHERE id = ?", SQL_VALUES(sql_integer(id)), NULL,
                    NULL, error);
}

int object_table_highest_id(struct store *store, int64_t *id, struct error *error)
{
    return sql_read_integer(store, "SELECT coalesce(max(id), 0) FROM objects", NULL, id, error);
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
    if (sql_write(store,
                  "INSERT INTO objects (id, resource, namespace, name, subject, body) "
                  "VALUES (?, ?, ?, ?, ?, ?)",
                  SQL_VALUES(sql_integer(row->id), sql_text(row->resource),
                             sql_text(row->namespace), sql_text(row->name), sql_text(row->subject),
                             sql_text(text)),
                  error) < 0)
        return -1;
    if (row->ended_at == CLOCK_NEVER)
        return 0;
    return sql_write(store, "INSERT INTO expiries (id, is_event, ended_at) VALUES (?, ?, ?)",
                     SQL_VALUES(sql_integer(row->id), sql_integer(row->subject != NULL),
                                sql_integer(row->ended_at)),
                     error);
}

static int delete_state(struct store *store, int64_t id, struct error *error)
{
    return sql_write(store, "DELETE FROM origin_states WHERE id = ?", SQL_VALUES(sql_integer(id)),
                     error);
}

int object_table_update(struct store *store, const struct object_row *row, struct error *error)
{
    SCOPED_FREE char *sealed = NULL;
    const char *text = stored_text(store, row, &sealed, error);
    if (!text || delete_state(store, row->id, error) < 0)
        return -1;
    return sql_write(store, "UPDATE objects SET body = ? WHERE id = ?",
                     SQL_VALUES(sql_text(text), sql_integer(row->id)), error);
}

int object_table_delete(struct store *store, int64_t id, struct error *error)
{
    const struct sql_value *values = SQL_VALUES(sql_integer(id));
    if (delete_state(store, id, error) < 0 ||
        sql_write(store, "DELETE FROM expiries WHERE id = ?", values, error) < 0)
        return -1;
    return sql_write(store, "DELETE FROM objects WHERE id = ?", values, error);
}

int object_table_set_state(struct store *store, const struct origin_state_row *row,
                           struct error *error)
{
    return sql_write(store, "REPLACE INTO origin_states VALUES (?, ?, ?, ?)",
                     SQL_VALUES(sql_integer(row->id), sql_text(job_state_name(row->state)),
                                sql_text(row->cluster), sql_text(row->overlay)),
                     error);
}

int object_table_set_expiry(struct store *store, int64_t id, int64_t expires_at,
                            struct error *error)
{
    return sql_write(store,
                     "INSERT INTO expiries (id, is_event, expires_at) VALUES (?1, 0, ?2) "
                     "ON CONFLICT (id) DO UPDATE SET expires_at = ?2",
                     SQL_VALUES(sql_integer(id), sql_time(expires_at)), error);
}

int object_table_first_expiry(struct store *store, int64_t *expires_at, struct error *error)
{
    return sql_read_integer(store,
                            "SELECT min(expires_at) FROM expiries WHERE expires_at IS NOT NULL",
                            NULL, expires_at, error);
}

int object_table_set_ended(struct store *store, int64_t id, int64_t ended_at, struct error *error)
{
    return sql_write(store,
                     "INSERT INTO expiries (id, is_event, ended_at) VALUES (?1, 0, ?2) "
                     "ON CONFLICT (id) DO UPDATE SET ended_at = ?2",
                     SQL_VALUES(sql_integer(id), sql_time(ended_at)), error);
}

int object_table_first_ended(struct store *store, bool events, int64_t *ended_at,
                             struct error *error)
{
    return sql_read_integer(store,
                            "SELECT ended_at FROM expiries WHERE is_event = ? AND "
                            "ended_at IS NOT NULL ORDER BY ended_at LIMIT 1",
                            SQL_VALUES(sql_integer(events)), ended_at, error);
}
