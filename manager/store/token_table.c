#include "manager/store/token_table.h"

#include "common/text.h"
#include "manager/store/sql.h"

int token_table_insert(struct store *store, const char *digest, const struct token_row *row,
                       int64_t now, struct error *error)
{
    return sql_write(
        store, "REPLACE INTO tokens (digest, role, subject, created_at) VALUES (?, ?, ?, ?)",
        SQL_VALUES(sql_text(digest), sql_text(row->role), sql_text(row->subject), sql_integer(now)),
        error);
}

static int take_token(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    struct token_row *token = context;
    text_store(token->role, sizeof token->role, sql_column_text(row, 0));
    text_store(token->subject, sizeof token->subject, sql_column_text(row, 1));
    return 1;
}

int token_table_find(struct store *store, const char *digest, struct token_row *row,
                     struct error *error)
{
    int rows = sql_read(store, "SELECT role, subject FROM tokens WHERE digest = ?",
                        SQL_VALUES(sql_text(digest)), take_token, row, error);
    if (rows == 0)
        return error_set(error, ERROR_NOT_FOUND, "no such token");
    return rows < 0 ? -1 : 0;
}

int token_table_delete(struct store *store, const char *role, const char *subject,
                       struct error *error)
{
    return sql_write(store, "DELETE FROM tokens WHERE role = ? AND subject = ?",
                     SQL_VALUES(sql_text(role), sql_text(subject)), error);
}
