/* Opening and closing a store. */
#include "manager/store/connection.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/store/sealing.h"
#include "manager/store/sql.h"
#include "manager/store/wal_file.h"

enum {
    BUSY_TIMEOUT = 10000
};

int store_lock_folder(const char *folder, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/" STORE_LOCK_FILE, folder);
    /* Its statistics take a lock for each allocation. This has no effect once SQLite is in use. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    if (file_make_folder(folder, error) < 0)
        return -1;
    int lock = file_lock(path, error);
    if (lock < 0 && error->kind == ERROR_CONFLICT)
        error_set(error, ERROR_CONFLICT, "another manager is already running on %s", folder);
    return lock;
}

int store_connect(struct store *store, const char *path, int flags, struct error *error)
{
    store->path = text_copy(path);
    if (access(path, R_OK) < 0)
        return error_system(error, "%s", path);
    if (sqlite3_open_v2(path, &store->database, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return error_set(error, ERROR_INTERNAL, "%s: %s", path, sqlite3_errmsg(store->database));
    sqlite3_busy_timeout(store->database, BUSY_TIMEOUT);
    return 0;
}

void store_disconnect(struct store *store)
{
    sql_finalize_all(store);
    sqlite3_close(TAKE(store->database));
    free(TAKE(store->path));
}

static int connect_to(struct store *store, const char *path, struct error *error)
{
    /* SQLite gives its other files the mode of this one. */
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_system(error, "%s", path);
    file_close(&descriptor);
    if (wal_file_connect(path, &store->database) != SQLITE_OK)
        return error_set(error, ERROR_INTERNAL, "%s: %s", path, sqlite3_errmsg(store->database));
    if (store_migrate(store, error) == 0)
        return 0;
    /* A database that is refused stays as it was found, log and all. */
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return -1;
}

/* A new database is made under another name, so one that is empty under its own name is known to
 * have been damaged. */
static int create_database(struct store *store, struct error *error)
{
    SCOPED_FREE char *draft = text_format("%s.new", store->path);
    if (connect_to(store, draft, error) < 0)
        return -1;
    sql_finalize_all(store);
    sqlite3_close(TAKE(store->database));
    return rename(draft, store->path) < 0 ? error_system(error, "%s", store->path) : 0;
}

/* What is written outside a term would make the ancestry a lie. */
static int erase_ancestry(struct store *store, struct error *error)
{
    SCOPED_FREE char *terms = NULL;
    if (store_get_setting(store, ANCESTRY_TERMS_SETTING, &terms, error) < 0)
        return -1;
    return terms ? sql_write(store, ANCESTRY_ERASE, NULL, error) : 0;
}

static int open_database(struct store *store, struct error *error)
{
    SCOPED_FREE char *log = text_format("%s-wal", store->path);
    struct stat found;
    bool exists = stat(store->path, &found) == 0;
    if (exists ? found.st_size == 0 : file_exists(log))
        return error_set(error, ERROR_INTERNAL, "%s is damaged (%s); restore it from a backup",
                         store->path, exists ? "the file is empty" : "only its log is left");
    if ((!exists && create_database(store, error) < 0) || connect_to(store, store->path, error) < 0)
        return -1;
    /* The log grows for as long as a backup reads, and the limit gives that space back. A
     * transaction stays in memory up to 16 MiB, so that none reaches the log while it is reset. */
    return sql_execute(store,
                       "PRAGMA cache_size = -2048; PRAGMA cache_spill = -16384; "
                       "PRAGMA journal_size_limit = 67108864",
                       error);
}

static struct store *open_locked(struct event_base *loop, const char *folder, struct error *error)
{
    struct store *store = memory_allocate(sizeof *store);
    store->lock = -1;
    store->path = text_format("%s/" STORE_FILE, folder);
    if (open_database(store, error) == 0 && store_start_commits(store, loop, error) == 0 &&
        sealing_open(store, folder, error) == 0)
        return store;
    store_close(store);
    return NULL;
}

struct store *store_open(struct event_base *loop, const char *folder, struct error *error)
{
    int lock = store_lock_folder(folder, error);
    struct store *store = lock < 0 ? NULL : open_locked(loop, folder, error);
    if (!store) {
        file_close(&lock);
        return NULL;
    }
    store->lock = lock;
    if (erase_ancestry(store, error) == 0 && store_leap_if_restored(store, error) == 0 &&
        store_commit(store, error) == 0)
        return store;
    store_close(store);
    return NULL;
}

struct store *store_open_to_lead(struct event_base *loop, const char *folder, struct error *error)
{
    struct store *store = open_locked(loop, folder, error);
    if (!store)
        return NULL;
    store->ancestry = memory_allocate(sizeof *store->ancestry);
    if (ancestry_read(store, store->ancestry, error) == 0)
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store_stop_commits(store);
    store_disconnect(store);
    sealing_destroy(store->sealing);
    file_close(&store->lock);
    free(store->ancestry);
    free(store);
}
