#include "manager/store/sql.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "manager/store/connection.h"
#include "manager/store/replay.h"

struct sql_value sql_integer(int64_t value)
{
    return (struct sql_value){SQL_INTEGER, value, NULL};
}

struct sql_value sql_real(const double *value)
{
    return (struct sql_value){SQL_REAL, 0, value};
}

struct sql_value sql_time(int64_t value)
{
    return (struct sql_value){value == CLOCK_NEVER ? SQL_NULL : SQL_INTEGER, value, NULL};
}

struct sql_value sql_text(const char *text)
{
    return (struct sql_value){text ? SQL_TEXT : SQL_NULL, 0, text};
}

struct sql_value sql_json(const json_t *value)
{
    return (struct sql_value){value ? SQL_JSON : SQL_NULL, 0, value};
}

int sql_describe_failure(sqlite3 *database, const char *path, struct error *error)
{
    int code = sqlite3_errcode(database);
    const char *message = sqlite3_errmsg(database);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return error_set(error, ERROR_INTERNAL, "%s is damaged (%s); restore it from a backup",
                         path, message);
    int number = sqlite3_system_errno(database);
    if (code == SQLITE_IOERR && number != 0)
        return error_set(error, ERROR_UNAVAILABLE, "%s: %s: %s", path, message, strerror(number));
    bool passing = code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_BUSY;
    return error_set(error, passing ? ERROR_UNAVAILABLE : ERROR_INTERNAL, "%s: %s", path, message);
}

int sql_error(const struct store *store, struct error *error)
{
    return sql_describe_failure(store->database, store->path, error);
}

uint32_t sql_total_changes(sqlite3 *database)
{
    return (uint32_t)sqlite3_total_changes(database);
}

int sql_execute(struct store *store, const char *text, struct error *error)
{
    if (sqlite3_exec(store->database, text, NULL, NULL, NULL) != SQLITE_OK)
        return sql_error(store, error);
    return 0;
}

/* A statement that is in use further up the stack gets a second copy. */
static sqlite3_stmt *prepare(struct store *store, const char *text)
{
    for (size_t index = 0; index < store->statement_count; index++) {
        const struct store_statement *known = &store->statements[index];
        if (known->text == text && !sqlite3_stmt_busy(known->prepared))
            return known->prepared;
    }
    sqlite3_stmt *prepared = NULL;
    if (sqlite3_prepare_v3(store->database, text, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL) !=
        SQLITE_OK)
        return NULL;
    store->statements = memory_reserve(store->statements, &store->statement_capacity,
                                       store->statement_count + 1, sizeof *store->statements);
    store->statements[store->statement_count++] = (struct store_statement){text, prepared};
    return prepared;
}

void sql_finalize_all(struct store *store)
{
    for (size_t index = 0; index < store->statement_count; index++)
        sqlite3_finalize(store->statements[index].prepared);
    free(TAKE(store->statements));
    store->statement_count = store->statement_capacity = 0;
}

/* What is kept of a statement's values. */
struct binding {
    size_t bytes;
    struct replay *replay; /* NULL if they are not recorded */
};

static int bind_text(sqlite3_stmt *statement, int position, const char *text,
                     sqlite3_destructor_type release, struct binding *binding)
{
    size_t length = strlen(text);
    binding->bytes += length;
    if (binding->replay)
        replay_add_value(binding->replay, &(struct sql_value){SQL_TEXT, 0, text});
    return sqlite3_bind_text64(statement, position, text, length, release, SQLITE_UTF8);
}

static int bind_value(sqlite3_stmt *statement, int position, const struct sql_value *value,
                      struct binding *binding)
{
    if (value->type == SQL_TEXT)
        return bind_text(statement, position, value->pointer, SQLITE_STATIC, binding);
    if (value->type == SQL_JSON)
        return bind_text(statement, position, tree_dump(value->pointer), free, binding);
    if (binding->replay)
        replay_add_value(binding->replay, value);
    if (value->type == SQL_INTEGER)
        return sqlite3_bind_int64(statement, position, value->integer);
    if (value->type == SQL_REAL)
        return sqlite3_bind_double(statement, position, *(const double *)value->pointer);
    return sqlite3_bind_null(statement, position);
}

static void finish(sqlite3_stmt **statement)
{
    if (!*statement)
        return;
    sqlite3_reset(*statement);
    sqlite3_clear_bindings(*statement);
}

/* SQLite counts a savepoint as read-only too. */
static bool is_query(sqlite3_stmt *statement)
{
    return sqlite3_stmt_readonly(statement) && sqlite3_column_count(statement) > 0;
}

/* Even a read can fail in a way that makes SQLite roll back. Later writes would then each commit
 * alone. */
static int fail_step(struct store *store, struct error *error)
{
    sql_error(store, error);
    if (store->in_transaction && sqlite3_get_autocommit(store->database))
        store_abandon(store, error);
    return -1;
}

static int visit_rows(struct store *store, sqlite3_stmt *statement, sql_visitor *visit,
                      void *context, struct error *error)
{
    for (int rows = 0;; rows++) {
        int code = sqlite3_step(statement);
        if (code != SQLITE_ROW)
            return code == SQLITE_DONE ? rows : fail_step(store, error);
        int verdict = visit ? visit(statement, context, error) : 0;
        if (verdict != 0)
            return verdict < 0 ? -1 : rows + 1;
    }
}

int sql_read(struct store *store, const char *text, const struct sql_value *values,
             sql_visitor *visit, void *context, struct error *error)
{
    SCOPED(finish) sqlite3_stmt *statement = prepare(store, text);
    if (!statement)
        return sql_error(store, error);
    bool is_write =
        store->in_transaction && !sqlite3_get_autocommit(store->database) && !is_query(statement);
    struct binding binding = {.replay = is_write ? store->replay : NULL};
    if (binding.replay)
        replay_begin_statement(binding.replay, text);
    for (int index = 0; values && values[index].type != SQL_END; index++)
        if (bind_value(statement, index + 1, &values[index], &binding) != SQLITE_OK)
            return sql_error(store, error);
    if (!is_write)
        return visit_rows(store, statement, visit, context, error);

    store_note_write(store, binding.bytes);
    uint32_t before = sql_total_changes(store->database);
    int rows = visit_rows(store, statement, visit, context, error);
    /* A statement with RETURNING has made all its changes by its first row, and counts them now. */
    sqlite3_reset(statement);
    if (rows < 0)
        store_abandon(store, error);
    else if (binding.replay)
        replay_end_statement(binding.replay, sql_total_changes(store->database) - before);
    return rows;
}

int sql_write(struct store *store, const char *text, const struct sql_value *values,
              struct error *error)
{
    if (store_begin(store, error) < 0)
        return -1;
    if (sql_read(store, text, values, NULL, NULL, error) >= 0)
        return 0;
    store_abandon(store, error);
    return -1;
}

static int take_integer(sqlite3_stmt *row, void *result, struct error *error)
{
    (void)error;
    *(int64_t *)result = sql_column_time(row, 0);
    return 1;
}

int sql_read_integer(struct store *store, const char *text, const struct sql_value *values,
                     int64_t *result, struct error *error)
{
    *result = CLOCK_NEVER;
    return sql_read(store, text, values, take_integer, result, error) < 0 ? -1 : 0;
}

static int take_text(sqlite3_stmt *row, void *result, struct error *error)
{
    (void)error;
    buffer_append_text(result, sql_column_text(row, 0));
    return 1;
}

int sql_read_text(struct store *store, const char *text, const struct sql_value *values,
                  struct buffer *result, struct error *error)
{
    return sql_read(store, text, values, take_text, result, error) < 0 ? -1 : 0;
}

int64_t sql_column_time(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? CLOCK_NEVER
                                                           : sqlite3_column_int64(row, column);
}

const char *sql_column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

int sql_column_json(sqlite3_stmt *row, int column, json_t **value, struct error *error)
{
    *value = NULL;
    const char *text = (const char *)sqlite3_column_text(row, column);
    if (!text)
        return 0;
    *value = tree_parse_stored(text, (size_t)sqlite3_column_bytes(row, column));
    if (!*value)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: column %s is not JSON",
                         sqlite3_column_name(row, column));
    return 0;
}
