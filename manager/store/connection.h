/* The inside of a store, for the files of this folder. */
#pragma once

#include <sqlite3.h>

#include "manager/store/leading.h"
#include "manager/store/sql.h"

#define STORE_LOCK_FILE "manager.lock"
#define STORE_OUTGOING_FILE STORE_FILE ".outgoing-"

struct store_observer {
    store_callback *callback;
    void *context;
};

struct store_observers {
    struct store_observer *items;
    size_t count;
    size_t capacity;
};

struct store_commit {
    int64_t number;
    int64_t revision;
    double began; /* when the first of the commits that share its sync did, by metrics_clock() */
};

struct store_statement {
    const char *text;
    sqlite3_stmt *prepared;
};

struct store {
    char *path;
    int lock;
    sqlite3 *database;
    struct sealing *sealing;
    const struct keeper *keeper;
    struct store_statement *statements;
    size_t statement_count;
    size_t statement_capacity;

    bool in_transaction;
    bool committing;
    bool doomed;
    struct error failure; /* why it is doomed */
    char *last_failure;   /* until a commit succeeds */
    int64_t revision;
    size_t weight;
    /* Of a transaction that is for the recorder, or will have to make way for a reset of the log.
     */
    struct replay *replay;
    struct ancestry *ancestry; /* NULL unless a replica leads with this store */
    store_recorder *recorder;
    void *recorder_context;

    struct timer *commit_timer;
    int64_t pace;
    int64_t paced_until; /* monotonic; each commit moves it on by `pace` */

    /* The latest commit that has been made, that a sync has been started for, and that is on disk.
     */
    struct store_commit committed;
    struct store_commit syncing;
    struct store_commit durable;
    struct wal_sync *wal;
    struct disk_thread *sync_thread;
    struct checkpoints *checkpoints;

    struct waiters *waiters;
    struct store_observers commit_observers;
    struct store_observers durable_observers;
    void (*before_commit)(void *context);
    void *before_commit_context;
};

/* Readies an open database for transactions. The second undoes that, even if it failed. */
int store_start_commits(struct store *store, struct event_base *loop, struct error *error);
void store_stop_commits(struct store *store);

/* Calls store_leap() in a backup that no manager has yet started on. */
int store_leap_if_restored(struct store *store, struct error *error);

/* Opens a transaction if none is open. Fails if the open one is doomed. */
int store_begin(struct store *store, struct error *error);
/* For each statement that changes the open transaction. `bytes` is the size of its values. */
void store_note_write(struct store *store, size_t bytes);

/* Makes a zeroed store a bare connection to a file that exists, good for sql_read() and
 * sql_execute(). The second undoes that, even if it failed. */
int store_connect(struct store *store, const char *path, int flags, struct error *error);
void store_disconnect(struct store *store);

/* These describe the database's latest failure, and return -1. */
int sql_error(const struct store *store, struct error *error);
int sql_describe_failure(sqlite3 *database, const char *path, struct error *error);
/* The rows that the connection has ever changed. The count wraps. */
uint32_t sql_total_changes(sqlite3 *database);
/* Runs statements that take no values. */
int sql_execute(struct store *store, const char *text, struct error *error);
void sql_finalize_all(struct store *store);

/* Checks that the database is Ferry's and not from a newer version. A blank one has version 0. */
int store_check_version(struct store *store, int64_t *version, struct error *error);
int store_read_size(struct store *store, int64_t *size, struct error *error);
/* Looks for damage in every page. */
int store_check_pages(struct store *store, struct error *error);
/* Makes both checks, the second only in a small database, and brings the database up to date. */
int store_migrate(struct store *store, struct error *error);
