/* The database's user_version is the number of migrations that it has had. */
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/store/connection.h"
#include "manager/store/sql.h"
#include "schema/files.h"

enum {
    APPLICATION_ID = 0x46455259, /* "FERY" */
    LARGEST_CHECKED = 128 * 1024 * 1024
};

static bool is_migration(const struct schema_file *file)
{
    return text_starts_with(file->path, "migrations/");
}

static int apply(struct store *store, const struct schema_file *file, int64_t number,
                 struct error *error)
{
    SCOPED_FREE char *script = text_format(
        "BEGIN IMMEDIATE; %s; PRAGMA application_id = %d; PRAGMA user_version = %lld; COMMIT",
        file->text, APPLICATION_ID, (long long)number);
    if (sql_execute(store, script, error) < 0)
        return error_wrap(error, "applying %s", file->path);
    return 0;
}

int store_check_version(struct store *store, int64_t *version, struct error *error)
{
    int64_t application = 0;
    int64_t tables = 0;
    if (sql_read_integer(store, "PRAGMA user_version", NULL, version, error) < 0 ||
        sql_read_integer(store, "PRAGMA application_id", NULL, &application, error) < 0 ||
        sql_read_integer(store, "SELECT count(*) FROM sqlite_master", NULL, &tables, error) < 0)
        return -1;
    if (tables > 0 && application != APPLICATION_ID)
        return error_set(error, ERROR_INVALID, "%s is not a Ferry database", store->path);
    int64_t known = 0;
    for (const struct schema_file *file = schema_files; file->path; file++)
        known += is_migration(file);
    if (*version > known)
        return error_set(error, ERROR_INVALID,
                         "%s was written by a newer version of Ferry (format %lld; this version "
                         "reads up to %lld)",
                         store->path, (long long)*version, (long long)known);
    return 0;
}

/* The limit is on size and not on time, since SQLite before 3.41 cannot interrupt its check. */
static int check_pages_if_few(struct store *store, struct error *error)
{
    int64_t pages = 0;
    int64_t page_size = 0;
    if (sql_read_integer(store, "PRAGMA page_count", NULL, &pages, error) < 0 ||
        sql_read_integer(store, "PRAGMA page_size", NULL, &page_size, error) < 0)
        return -1;
    if (pages * page_size <= LARGEST_CHECKED)
        return store_check_pages(store, error);
    log_info("%s is too large to check at a start; `ferry backup` checks all of it", store->path);
    return 0;
}

int store_migrate(struct store *store, struct error *error)
{
    int64_t version = 0;
    if (store_check_version(store, &version, error) < 0 || check_pages_if_few(store, error) < 0 ||
        sql_execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", error) < 0)
        return -1;
    int64_t number = 0;
    for (const struct schema_file *file = schema_files; file->path; file++)
        if (is_migration(file) && ++number > version && apply(store, file, number, error) < 0)
            return -1;
    return 0;
}
