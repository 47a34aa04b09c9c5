#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "manager/store/connection.h"
#include "manager/store/sql.h"

enum {
    STEPS_BETWEEN_LOOKS = 10000
};

static int is_past(void *deadline)
{
    return clock_monotonic() >= *(const int64_t *)deadline;
}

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

int store_check_pages(struct store *store, int64_t deadline, struct error *error)
{
    sqlite3_progress_handler(store->database, STEPS_BETWEEN_LOOKS, is_past, &deadline);
    int rows = sql_read(store, "PRAGMA quick_check(1)", NULL, judge, store, error);
    bool cut_short = rows < 0 && sqlite3_errcode(store->database) == SQLITE_INTERRUPT;
    sqlite3_progress_handler(store->database, 0, NULL, NULL);
    if (cut_short)
        log_info("%s is too large to check at a start; `ferry backup` checks all of it",
                 store->path);
    return rows < 0 && !cut_short ? -1 : 0;
}
