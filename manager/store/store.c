#include "manager/store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/metrics/metrics.h"
#include "manager/store/backup.h"
#include "manager/store/connection.h"
#include "manager/store/sealing.h"
#include "manager/store/sql.h"

enum {
    BUSY_TIMEOUT = 2000, /* for an outside reader or writer, such as the sqlite3 shell */
    UNPACED_COMMITS = 10
};

static void add_waiter(struct store_waiters *list, store_callback *callback, void *context)
{
    list->items =
        memory_reserve(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (struct store_waiter){callback, context};
}

static void call_waiters(const struct store_waiters *list, const struct error *failure)
{
    for (size_t index = 0; index < list->count; index++)
        list->items[index].callback(list->items[index].context, failure);
}

int store_check(const struct store *store, struct error *error)
{
    if (!store->doomed)
        return 0;
    *error = store->failure;
    return -1;
}

void store_set_pace(struct store *store, int64_t interval)
{
    store->pace = interval;
    store->paced_until = INT64_MIN;
}

static int64_t next_commit_delay(struct store *store)
{
    int64_t now = clock_monotonic();
    int64_t earliest = now - UNPACED_COMMITS * store->pace;
    store->paced_until =
        (store->paced_until > earliest ? store->paced_until : earliest) + store->pace;
    /* store_commit() may have been called early, and that must not build up a debt. */
    if (store->paced_until > now + store->pace)
        store->paced_until = now + store->pace;
    return store->paced_until > now ? store->paced_until - now : 0;
}

int store_begin(struct store *store, struct error *error)
{
    if (store_check(store, error) < 0)
        return -1;
    if (store->in_transaction)
        return 0;
    store->in_transaction = true;
    timer_start(store->commit_timer, next_commit_delay(store));
    if (sql_read(store, "BEGIN IMMEDIATE", NULL, NULL, NULL, error) >= 0)
        return 0;
    store_abandon(store, error);
    return -1;
}

void store_abandon(struct store *store, const struct error *cause)
{
    if (store->doomed)
        return;
    store->doomed = store->in_transaction = true;
    store->failure = *cause;
    timer_start(store->commit_timer, 0);
}

static int write_out(struct store *store, struct error *error)
{
    if (store_begin(store, error) < 0)
        return -1;
    if (store->revision != store->durable_revision &&
        sql_write(store, "REPLACE INTO settings VALUES ('revision', ?)",
                  SQL_VALUES(sql_integer(store->revision)), error) < 0)
        return -1;
    return sql_read(store, "COMMIT", NULL, NULL, NULL, error) < 0 ? -1 : 0;
}

int store_commit(struct store *store, struct error *error)
{
    if (!store->in_transaction || store->committing)
        return 0;
    store->committing = true;
    if (store->before_commit && !store->doomed)
        store->before_commit(store->before_commit_context);
    double began = metrics_clock();
    int result = write_out(store, error);
    metrics_observe(METRIC_COMMIT_SECONDS, NULL, NULL, metrics_clock() - began);
    if (result < 0) {
        metrics_count(METRIC_COMMIT_FAILURES, NULL, NULL);
        error_wrap(error, "the change was not stored");
        log_error("%s", error->message);
        if (!sqlite3_get_autocommit(store->database))
            sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
        store->revision = store->durable_revision;
    }
    store->durable_revision = store->revision;
    store->commits += result == 0;
    store->in_transaction = store->doomed = false;
    timer_stop(store->commit_timer);

    /* The callbacks may begin the next transaction and wait for that. */
    struct store_waiters waiters = store->waiters;
    store->waiters = (struct store_waiters){0};
    call_waiters(&store->observers, result < 0 ? error : NULL);
    if (result == 0)
        call_waiters(&store->durable_observers, NULL);
    call_waiters(&waiters, result < 0 ? error : NULL);
    free(waiters.items);
    store->committing = false;
    return result;
}

static void commit_when_idle(void *store)
{
    struct error error;
    store_commit(store, &error);
}

void store_when_durable(struct store *store, store_callback *callback, void *context)
{
    if (store->in_transaction)
        add_waiter(&store->waiters, callback, context);
    else
        callback(context, NULL);
}

void store_on_commit(struct store *store, store_callback *callback, void *context)
{
    add_waiter(&store->observers, callback, context);
}

void store_before_commit(struct store *store, void (*callback)(void *context), void *context)
{
    store->before_commit = callback;
    store->before_commit_context = context;
}

int64_t store_commit_number(const struct store *store)
{
    return store->commits + store->in_transaction;
}

int64_t store_durable_number(const struct store *store)
{
    return store->commits;
}

void store_on_durable(struct store *store, store_callback *callback, void *context)
{
    add_waiter(&store->durable_observers, callback, context);
}

static void forget_waiters(struct store_waiters *list, const void *context)
{
    size_t kept = 0;
    for (size_t index = 0; index < list->count; index++)
        if (list->items[index].context != context)
            list->items[kept++] = list->items[index];
    list->count = kept;
}

void store_forget(struct store *store, void *context)
{
    forget_waiters(&store->observers, context);
    forget_waiters(&store->durable_observers, context);
    if (store->before_commit_context == context)
        store->before_commit = NULL;
}

int64_t store_revision(const struct store *store)
{
    return store->revision;
}

int64_t store_next_revision(struct store *store)
{
    return ++store->revision;
}

static int take_text(sqlite3_stmt *row, void *value, struct error *error)
{
    (void)error;
    *(char **)value = text_copy(sql_column_text(row, 0));
    return 1;
}

int store_get_setting(struct store *store, const char *name, char **value, struct error *error)
{
    *value = NULL;
    int rows = sql_read(store, "SELECT value FROM settings WHERE name = ?",
                        SQL_VALUES(sql_text(name)), take_text, value, error);
    return rows < 0 ? -1 : 0;
}

int store_set_setting(struct store *store, const char *name, const char *value, struct error *error)
{
    return sql_write(store, "REPLACE INTO settings VALUES (?, ?)",
                     SQL_VALUES(sql_text(name), sql_text(value)), error);
}

static int lock_folder(struct store *store, const char *folder, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/" STORE_LOCK_FILE, folder);
    if (file_make_folder(folder, error) < 0)
        return -1;
    store->lock = file_lock(path, error);
    if (store->lock < 0 && error->kind == ERROR_CONFLICT)
        error_set(error, ERROR_CONFLICT, "another manager is already running on %s", folder);
    return store->lock < 0 ? -1 : 0;
}

static int connect_to(struct store *store, const char *path, struct error *error)
{
    /* SQLite gives its other files the mode of this one. */
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_system(error, "%s", path);
    file_close(&descriptor);
    if (sqlite3_open_v2(path, &store->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return error_set(error, ERROR_INTERNAL, "%s: %s", path, sqlite3_errmsg(store->database));
    sqlite3_busy_timeout(store->database, BUSY_TIMEOUT);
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

/* Clients may hold resourceVersions from after the backup. With a leap to the time in microseconds,
 * which no manager counts as fast as, none of those comes to mean something else. */
static int leap_if_restored(struct store *store, struct error *error)
{
    SCOPED_FREE char *stage = NULL;
    if (store_get_setting(store, BACKUP_SETTING, &stage, error) < 0)
        return -1;
    int64_t microseconds = clock_now() * 1000;
    if (!text_equal(stage, BACKUP_SETTING_FRESH) || store->revision >= microseconds)
        return 0;
    store->revision = microseconds;
    return store_begin(store, error) < 0 ? -1 : store_commit(store, error);
}

static int open_database(struct store *store, struct error *error)
{
    SCOPED_FREE char *log = text_format("%s-wal", store->path);
    struct stat found;
    bool exists = stat(store->path, &found) == 0;
    if (exists ? found.st_size == 0 : file_exists(log))
        return error_set(error, ERROR_INTERNAL, "%s is damaged (%s); restore it from a backup",
                         store->path, exists ? "the file is empty" : "only its log is left");
    if ((!exists && create_database(store, error) < 0) ||
        connect_to(store, store->path, error) < 0 ||
        sql_execute(store, "PRAGMA cache_size = -2048; PRAGMA wal_autocheckpoint = 4000", error) <
            0)
        return -1;
    if (sql_read_integer(store, "SELECT value FROM settings WHERE name = 'revision'", NULL,
                         &store->revision, error) < 0)
        return -1;
    store->revision = store->revision == CLOCK_NEVER ? 0 : store->revision;
    store->durable_revision = store->revision;
    /* The log grows for as long as a backup reads, and this gives the space back. */
    if (sql_execute(store, "PRAGMA journal_size_limit = 67108864", error) < 0)
        return -1;
    return leap_if_restored(store, error);
}

struct store *store_open(struct event_base *loop, const char *folder, struct error *error)
{
    /* Its statistics take a lock for each allocation. This has no effect once SQLite is in use. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    struct store *store = memory_allocate(sizeof *store);
    store->lock = -1;
    store->path = text_format("%s/" STORE_FILE, folder);
    store->commit_timer = timer_new(loop, commit_when_idle, store);
    if (lock_folder(store, folder, error) == 0 && open_database(store, error) == 0 &&
        sealing_open(store, folder, error) == 0)
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    commit_when_idle(store);
    sql_finalize_all(store);
    sqlite3_close(store->database);
    sealing_destroy(store->sealing);
    file_close(&store->lock);
    timer_destroy(store->commit_timer);
    free(store->waiters.items);
    free(store->observers.items);
    free(store->durable_observers.items);
    free(store->path);
    free(store);
}
