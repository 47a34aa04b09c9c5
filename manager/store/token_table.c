#include "manager/store/token_table.h"

#include "common/base/text.h"
#include "manager/store/keeper.h"
#include "manager/store/sql.h"

#define COLUMNS "digest, role, subject, namespaces, created_at, expires_at"
#define HAS_ID "substr(digest, 1, 12) = ?"

static int change(struct store *store, const char *text, const struct sql_value *values,
                  struct error *error)
{
    keeper_note_change(store);
    return sql_write(store, text, values, error);
}

int token_table_save(struct store *store, const struct token_row *row, struct error *error)
{
    return change(store, "REPLACE INTO tokens (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?)",
                  SQL_VALUES(sql_text(row->digest), sql_text(row->role), sql_text(row->subject),
                             sql_text(row->namespaces), sql_integer(row->created_at),
                             sql_time(row->expires_at)),
                  error);
}

static int read_token(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    struct token_row *token = context;
    text_store(token->id, sizeof token->id, sql_column_text(row, 0));
    text_store(token->digest, sizeof token->digest, sql_column_text(row, 0));
    text_store(token->role, sizeof token->role, sql_column_text(row, 1));
    text_store(token->subject, sizeof token->subject, sql_column_text(row, 2));
    text_store(token->namespaces, sizeof token->namespaces, sql_column_text(row, 3));
    token->created_at = sql_column_time(row, 4);
    token->expires_at = sql_column_time(row, 5);
    return 1;
}

int token_table_find(struct store *store, const char *digest, struct token_row *row,
                     struct error *error)
{
    int rows = sql_read(store, "SELECT " COLUMNS " FROM tokens WHERE digest = ?",
                        SQL_VALUES(sql_text(digest)), read_token, row, error);
    if (rows == 0)
        return error_set(error, ERROR_NOT_FOUND, "no such token");
    return rows < 0 ? -1 : 0;
}

struct scan {
    void (*visit)(void *context, const struct token_row *row);
    void *context;
};

static int pass_token(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct scan *scan = context;
    struct token_row token;
    read_token(row, &token, error);
    scan->visit(scan->context, &token);
    return 0;
}

int token_table_scan(struct store *store, void (*visit)(void *context, const struct token_row *row),
                     void *context, struct error *error)
{
    int rows = sql_read(store, "SELECT " COLUMNS " FROM tokens ORDER BY created_at", NULL,
                        pass_token, &(struct scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}

int token_table_take(struct store *store, const char *id, struct token_row *row,
                     struct error *error)
{
    int rows = sql_read(store, "SELECT " COLUMNS " FROM tokens WHERE " HAS_ID,
                        SQL_VALUES(sql_text(id)), read_token, row, error);
    if (rows == 0) /* The ID is not repeated, in case it is a token pasted by mistake. */
        return error_set(error, ERROR_NOT_FOUND, "no token has that ID; see `ferry token list`");
    if (rows < 0)
        return -1;
    return change(store, "DELETE FROM tokens WHERE " HAS_ID, SQL_VALUES(sql_text(id)), error);
}

int token_table_remove(struct store *store, const char *digest, struct error *error)
{
    return change(store, "DELETE FROM tokens WHERE digest = ?", SQL_VALUES(sql_text(digest)),
                  error);
}

int token_table_delete(struct store *store, const char *role, const char *subject,
                       struct error *error)
{
    return change(store, "DELETE FROM tokens WHERE role = ? AND subject = ?",
                  SQL_VALUES(sql_text(role), sql_text(subject)), error);
}

int token_table_delete_expired(struct store *store, int64_t before, struct error *error)
{
    return change(store, "DELETE FROM tokens WHERE expires_at < ?", SQL_VALUES(sql_integer(before)),
                  error);
}
