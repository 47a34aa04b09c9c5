#include <string.h>

#include "common/base/text.h"
#include "manager/store/connection.h"
#include "manager/store/sql.h"

static int judge(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct store *store = context;
    const char *verdict = sql_column_text(row, 0);
    if (text_equal(verdict, "ok"))
        return 1;
    const char *last_line = strrchr(verdict, '\n');
    return error_set(error, ERROR_INTERNAL, "%s is damaged (%s); restore it from a backup",
                     store->path, last_line ? last_line + 1 : verdict);
}

int store_check_pages(struct store *store, struct error *error)
{
    return sql_read(store, "PRAGMA quick_check(1)", NULL, judge, store, error) < 0 ? -1 : 0;
}
