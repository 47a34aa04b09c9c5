/* The database's user_version is the number of migrations that it has had. Each is one
 * transaction, so a process that is killed leaves the database as it was before that one. */
#include <libgen.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/store/connection.h"
#include "manager/store/sql.h"
#include "schema/files.h"

enum {
    APPLICATION_ID = 0x46455259, /* "FERY" */
    MIB = 1024 * 1024,
    LARGEST_CHECKED = 128 * MIB
};

static bool is_migration(const struct schema_file *file)
{
    return text_starts_with(file->path, "migrations/");
}

int64_t store_format(void)
{
    int64_t known = 0;
    for (const struct schema_file *file = schema_files; file->path; file++)
        known += is_migration(file);
    return known;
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
    int64_t known = store_format();
    if (*version > known)
        return error_set(error, ERROR_INVALID,
                         "%s was written by a newer version of Ferry (format %lld; this version "
                         "reads up to %lld)",
                         store->path, (long long)*version, (long long)known);
    return 0;
}

int store_read_size(struct store *store, int64_t *size, struct error *error)
{
    return sql_read_integer(
        store, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", NULL, size,
        error);
}

/* The limit is on size and not on time, since SQLite before 3.41 cannot interrupt its check. */
static int check_pages_if_few(struct store *store, int64_t size, struct error *error)
{
    if (size <= LARGEST_CHECKED)
        return store_check_pages(store, error);
    log_info("%s is too large to check at a start; `ferry backup` checks all of it", store->path);
    return 0;
}

static int apply_after(struct store *store, int64_t version, int64_t size, struct error *error)
{
    int64_t number = 0;
    for (const struct schema_file *file = schema_files; file->path; file++) {
        if (!is_migration(file) || ++number <= version)
            continue;
        if (version > 0)
            log_info("bringing %s (%lld MiB) to format %lld; it is safe to stop the manager "
                     "meanwhile",
                     store->path, (long long)(size / MIB), (long long)number);
        if (apply(store, file, number, error) < 0)
            return -1;
    }
    return 0;
}

int store_migrate(struct store *store, struct error *error)
{
    int64_t version = 0;
    int64_t size = 0;
    /* Debian's SQLite would write zeros over every freed page, through the log. */
    if (store_check_version(store, &version, error) < 0 ||
        store_read_size(store, &size, error) < 0 || check_pages_if_few(store, size, error) < 0 ||
        sql_execute(store,
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                    "PRAGMA secure_delete = FAST; PRAGMA temp_store = FILE",
                    error) < 0)
        return -1;
    /* What does not fit the cache goes to the log and to scratch files. Those go beside the
     * database, since /tmp may be small, or be memory. */
    SCOPED_FREE char *path = text_copy(store->path);
    sqlite3_temp_directory = memory_require(sqlite3_mprintf("%s", dirname(path)));
    int result = apply_after(store, version, size, error);
    sqlite3_free(TAKE(sqlite3_temp_directory));
    return result;
}
