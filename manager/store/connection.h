/* The inside of a store, for the files of this folder. */
#pragma once

#include <sqlite3.h>

#include "manager/store/store.h"

#define STORE_LOCK_FILE "manager.lock"

struct store_waiter {
    store_callback *callback;
    void *context;
};

struct store_waiters {
    struct store_waiter *items;
    size_t count;
    size_t capacity;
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
    struct store_statement *statements;
    size_t statement_count;
    size_t statement_capacity;

    bool in_transaction;
    bool committing;
    bool doomed;
    struct error failure; /* why it is doomed */
    int64_t revision;
    int64_t durable_revision;

    struct timer *commit_timer;
    int64_t pace;
    int64_t paced_until; /* monotonic; each commit moves it on by `pace` */
    struct store_waiters waiters;
    struct store_waiters observers;
    struct store_waiters durable_observers;
    int64_t commits;
    void (*before_commit)(void *context);
    void *before_commit_context;
};

/* Opens a transaction if none is open. Fails if the open one is doomed. */
int store_begin(struct store *store, struct error *error);

/* Runs statements that take no values. */
int sql_execute(struct store *store, const char *text, struct error *error);
void sql_finalize_all(struct store *store);

/* Checks that the database is Ferry's and not from a newer version. A blank one has version 0. */
int store_check_version(struct store *store, int64_t *version, struct error *error);
/* Looks for damage in every page. */
int store_check_pages(struct store *store, struct error *error);
/* Makes both checks, the second only in a small database, and brings the database up to date. */
int store_migrate(struct store *store, struct error *error);
