#include "manager/store/store.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/metrics/metrics.h"
#include "manager/store/checkpoints.h"
#include "manager/store/connection.h"
#include "manager/store/disk_thread.h"
#include "manager/store/replay.h"
#include "manager/store/sql.h"
#include "manager/store/waiters.h"
#include "manager/store/wal_file.h"
#include "manager/store/wal_sync.h"

enum {
    UNPACED_COMMITS = 10,
    /* A transaction's weight is about the bytes that its commit will write. One that is large takes
     * a millisecond or two to commit, and waits for neither the pace nor a sync. One that is too
     * large stops the loop until a checkpoint lets it commit: the writers have outrun the disk. */
    STATEMENT_WEIGHT = 2048,
    LARGE_WEIGHT = 1024 * 1024,
    TOO_LARGE_WEIGHT = 8 * 1024 * 1024
};

static void add_observer(struct store_observers *list, store_callback *callback, void *context)
{
    list->items =
        memory_reserve(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (struct store_observer){callback, context};
}

static void call_observers(const struct store_observers *list, const struct error *failure)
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

const char *store_last_failure(const struct store *store)
{
    return store->last_failure;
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

static int begin_in_database(struct store *store, struct error *error)
{
    return sql_read(store, "BEGIN IMMEDIATE", NULL, NULL, NULL, error) < 0 ? -1 : 0;
}

static void roll_back(struct store *store)
{
    if (!sqlite3_get_autocommit(store->database))
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
}

int store_begin(struct store *store, struct error *error)
{
    if (store_check(store, error) < 0)
        return -1;
    if (store->in_transaction)
        return 0;
    store->in_transaction = true;
    timer_start(store->commit_timer, next_commit_delay(store));
    if (begin_in_database(store, error) < 0) {
        store_abandon(store, error);
        return -1;
    }
    if (store->recorder || checkpoints_will_reset(store->checkpoints))
        store->replay = replay_create();
    return 0;
}

void store_note_write(struct store *store, size_t bytes)
{
    store->weight += STATEMENT_WEIGHT + bytes;
    if (store->weight >= LARGE_WEIGHT)
        timer_start_within(store->commit_timer, 0);
}

void store_abandon(struct store *store, const struct error *cause)
{
    if (store->doomed)
        return;
    store->doomed = store->in_transaction = true;
    store->failure = *cause;
    timer_start(store->commit_timer, 0);
}

/* The timer has stopped in an open transaction only if it found that the commit had to wait. */
static void retry_commit(struct store *store)
{
    if (store->in_transaction && !timer_is_running(store->commit_timer))
        timer_start(store->commit_timer, 0);
}

static void run_sync(void *context)
{
    wal_sync_run(((struct store *)context)->wal);
}

static void end_sync(void *context);

static bool is_syncing(const struct store *store)
{
    return store->syncing.number > store->durable.number;
}

static void start_sync_if_due(struct store *store)
{
    if (is_syncing(store) || store->committed.number == store->durable.number)
        return;
    store->syncing = store->committed;
    disk_thread_start(store->sync_thread, run_sync, end_sync, store);
}

static void end_sync(void *context)
{
    struct store *store = context;
    wal_sync_check(store->wal);
    store->durable = store->syncing;
    metrics_observe(METRIC_COMMIT_SECONDS, NULL, NULL, metrics_clock() - store->durable.began);
    start_sync_if_due(store);
    retry_commit(store);
    call_observers(&store->durable_observers, NULL);
    waiters_release(store->waiters, store->durable.number);
}

static int run_again(struct store *store, struct error *error)
{
    size_t length = 0;
    const char *bytes = replay_bytes(store->replay, &length);
    struct replayer *replayer = replayer_create(store->database);
    int result = replayer_run(replayer, bytes, length, error);
    replayer_destroy(replayer);
    if (result < 0 && error->kind == ERROR_CONFLICT)
        error->kind = ERROR_INTERNAL;
    return result;
}

/* SQLite resets its log only between transactions, and only if the last one has been synced and
 * copied. A busy store never has so long a gap, so it makes one. */
static void step_aside_for_reset(struct store *store)
{
    roll_back(store);
    checkpoints_advance(store->checkpoints);
    struct error error;
    if (!store->doomed && (begin_in_database(store, &error) < 0 || run_again(store, &error) < 0))
        store_abandon(store, &error);
}

static void follow_checkpoints(void *context)
{
    struct store *store = context;
    if (!store->in_transaction)
        checkpoints_advance(store->checkpoints);
    else if (checkpoints_will_reset(store->checkpoints))
        step_aside_for_reset(store);
    retry_commit(store);
}

static int write_out(struct store *store, struct error *error)
{
    if (store_check(store, error) < 0)
        return -1;
    if (store->revision != store->committed.revision &&
        sql_write(store, "REPLACE INTO settings VALUES ('revision', ?)",
                  SQL_VALUES(sql_integer(store->revision)), error) < 0)
        return -1;
    if (store->ancestry && ancestry_write_commit(store, store->ancestry->commit + 1, error) < 0)
        return -1;
    return wal_file_commit(store->database) == SQLITE_OK ? 0 : sql_error(store, error);
}

static void advance_ancestry(struct store *store)
{
    store->ancestry->commit++;
    if (!store_is_recording(store))
        return;
    size_t length = 0;
    const char *bytes = replay_bytes(store->replay, &length);
    store->recorder(store->recorder_context, store->ancestry->commit, bytes, length);
}

static void note_commit(struct store *store, double began)
{
    if (store->committed.number == store->syncing.number)
        store->committed.began = began;
    free(TAKE(store->last_failure));
    store->committed.number++;
    store->committed.revision = store->revision;
    if (store->ancestry)
        advance_ancestry(store);
    start_sync_if_due(store);
}

static void note_failure(struct store *store, struct error *error)
{
    metrics_count(METRIC_COMMIT_FAILURES, NULL, NULL);
    text_replace(&store->last_failure, error->message);
    error_wrap(error, "the change was not stored");
    log_error("%s", error->message);
    roll_back(store);
    store->revision = store->committed.revision;
    waiters_fail(store->waiters, store->committed.number + 1, error);
}

static int end_transaction(struct store *store, struct error *error)
{
    store->committing = true;
    if (!store->doomed)
        checkpoints_wait(store->checkpoints);
    if (store->before_commit && !store->doomed)
        store->before_commit(store->before_commit_context);
    double began = metrics_clock();
    int result = write_out(store, error);
    if (result == 0)
        note_commit(store, began);
    else
        note_failure(store, error);
    store->in_transaction = store->doomed = false;
    store->weight = 0;
    replay_destroy(TAKE(store->replay));
    timer_stop(store->commit_timer);
    checkpoints_advance(store->checkpoints);

    /* The callbacks may begin the next transaction and wait for that. */
    call_observers(&store->commit_observers, result < 0 ? error : NULL);
    store->committing = false;
    if (result < 0)
        waiters_release(store->waiters, store->durable.number);
    return result;
}

static bool should_gather_more(const struct store *store)
{
    if (store->doomed)
        return false;
    if (checkpoints_hold_commits(store->checkpoints))
        return store->weight < TOO_LARGE_WEIGHT;
    return is_syncing(store) && store->weight < LARGE_WEIGHT;
}

static void commit_when_idle(void *context)
{
    struct store *store = context;
    struct error error;
    if (!should_gather_more(store))
        end_transaction(store, &error);
}

int store_commit(struct store *store, struct error *error)
{
    if (store->committing)
        return error_set(error, ERROR_INTERNAL, "a commit cannot be made from within another");
    int64_t awaited = store_commit_number(store);
    int result = store->in_transaction ? end_transaction(store, error) : 0;
    if (result < 0)
        awaited--;
    while (store->durable.number < awaited)
        disk_thread_wait(store->sync_thread);
    return result;
}

void store_when_durable(struct store *store, store_callback *callback, void *context)
{
    int64_t commit = store_commit_number(store);
    if (commit > store->durable.number)
        waiters_add(store->waiters, commit, callback, context);
    else
        callback(context, NULL);
}

void store_on_commit(struct store *store, store_callback *callback, void *context)
{
    add_observer(&store->commit_observers, callback, context);
}

void store_before_commit(struct store *store, void (*callback)(void *context), void *context)
{
    store->before_commit = callback;
    store->before_commit_context = context;
}

int64_t store_commit_number(const struct store *store)
{
    return store->committed.number + store->in_transaction;
}

int64_t store_durable_number(const struct store *store)
{
    return store->durable.number;
}

void store_on_durable(struct store *store, store_callback *callback, void *context)
{
    add_observer(&store->durable_observers, callback, context);
}

static void forget_observers(struct store_observers *list, const void *context)
{
    size_t kept = 0;
    for (size_t index = 0; index < list->count; index++)
        if (list->items[index].context != context)
            list->items[kept++] = list->items[index];
    list->count = kept;
}

void store_forget(struct store *store, void *context)
{
    forget_observers(&store->commit_observers, context);
    forget_observers(&store->durable_observers, context);
    if (store->before_commit_context == context)
        store->before_commit = NULL;
}

int64_t store_durable_revision(const struct store *store)
{
    return store->durable.revision;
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

int store_start_commits(struct store *store, struct event_base *loop, struct error *error)
{
    if (sql_read_integer(store, "SELECT value FROM settings WHERE name = 'revision'", NULL,
                         &store->revision, error) < 0)
        return -1;
    store->revision = store->revision == CLOCK_NEVER ? 0 : store->revision;
    store->committed.revision = store->durable.revision = store->revision;
    if (!(store->wal = wal_sync_open(store->database, error)) ||
        !(store->sync_thread = disk_thread_create(loop, DISK_THREAD_SYNC, error)) ||
        !(store->checkpoints =
              checkpoints_open(loop, store->database, follow_checkpoints, store, error)))
        return -1;
    store->commit_timer = timer_new(loop, commit_when_idle, store);
    store->waiters = waiters_create();
    return 0;
}

void store_stop_commits(struct store *store)
{
    struct error error;
    /* A waiter may commit again. */
    do
        store_commit(store, &error);
    while (is_syncing(store));
    checkpoints_close(store->checkpoints);
    disk_thread_destroy(store->sync_thread);
    wal_sync_close(store->wal);
    timer_destroy(store->commit_timer);
    waiters_destroy(store->waiters);
    replay_destroy(store->replay);
    free(store->last_failure);
    free(store->commit_observers.items);
    free(store->durable_observers.items);
}
