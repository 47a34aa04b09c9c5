/* The SQLite database, and the rule "commit, then act".
 *
 * The first write opens a transaction, which commits once the event loop has served all that was
 * ready. Another thread then syncs it, while the next transaction gathers writes, so writes that
 * arrive together share one sync. Reads see every write, whether it is on disk or not. Whatever
 * leaves the process must therefore wait for store_when_durable().
 *
 * If any write fails, its whole transaction is rolled back, and its waiters are told. Earlier
 * commits are not affected. A sync that fails ends the process, and nobody is told.
 *
 * Callbacks run only from the top of the event loop, or within store_commit() or store_close(), so
 * never between two writes of other code. The exception is a store_when_durable() that has nothing
 * to wait for. They may write. But by the time that a commit is on disk, there may be later commits
 * and an open transaction, even a doomed one. A callback's reads see those, and its writes join
 * that transaction. So read what is to be sent first, and then wait. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"

#define STORE_FILE "ferry.db"

struct event_base;
struct store;

/* Opens or makes FOLDER/ferry.db and migrates it. Refuses a folder that another manager holds, data
 * from a newer version, and a damaged database. All that it finds is on disk when it returns. */
struct store *store_open(struct event_base *loop, const char *folder, struct error *error);
/* Calls store_commit(). Accepts NULL. */
void store_close(struct store *store);

/* `failure` is NULL if all that was written or read before the call is on disk. */
typedef void store_callback(void *context, const struct error *failure);

/* Calls back exactly once: at once if nothing is pending, else after the sync, in order. A waiter
 * whose transaction failed keeps its place, so it may hear well after store_on_commit() has. */
void store_when_durable(struct store *store, store_callback *callback, void *context);
/* Commits are numbered from 1, and one that fails gives its number to the next. The first is the
 * commit that holds, or will hold, all that has been written so far. The second is the last that is
 * on disk. */
int64_t store_commit_number(const struct store *store);
int64_t store_durable_number(const struct store *store);
/* Calls back whenever store_durable_number() has risen, by one or more, before the waiters. */
void store_on_durable(struct store *store, store_callback *callback, void *context);
/* Calls back at the end of every transaction, before it is on disk. After a failure,
 * whatever memory mirrors what it wrote must be read again. */
void store_on_commit(struct store *store, store_callback *callback, void *context);
/* Calls back just before each commit, so that what follows from the writes can share their sync. */
void store_before_commit(struct store *store, void (*callback)(void *context), void *context);
/* Drops the callbacks that those three were given with `context`. */
void store_forget(struct store *store, void *context);
/* Under sustained load, commits once in this interval, so that more writes share each. A short run
 * of commits is never delayed. The default of 0 suits writers that wait for each reply. */
void store_set_pace(struct store *store, int64_t interval);
/* Ends the open transaction now, if there is one, and blocks until every commit so far is on disk
 * and its waiters have been called. It is for starting and stopping. It fails if it is called from
 * the callbacks of store_before_commit() or store_on_commit(). */
int store_commit(struct store *store, struct error *error);
/* Dooms the open transaction, for a writer that cannot finish what it began. */
void store_abandon(struct store *store, const struct error *cause);
/* Fails with that cause while the open transaction is doomed. */
int store_check(const struct store *store, struct error *error);
/* Why the last transaction failed, or NULL if it did not. */
const char *store_last_failure(const struct store *store);

/* One counter numbers all changes to objects. It falls back only with a failed transaction, and
 * in a restored backup it leaps past every number that can have been given out since. */
int64_t store_revision(const struct store *store);
int64_t store_next_revision(struct store *store);
/* The revision as of commit store_durable_number(). It never falls back. */
int64_t store_durable_revision(const struct store *store);

/* Small named values. The getter gives the caller a string to free, or NULL if there is none. */
int store_get_setting(struct store *store, const char *name, char **value, struct error *error);
int store_set_setting(struct store *store, const char *name, const char *value,
                      struct error *error);
