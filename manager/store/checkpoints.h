/* Copies SQLite's write-ahead log (WAL) into the database on another thread, and then resets it.
 *
 * Most of the copying goes on beside new commits. The WAL can be reset only once all of it has been
 * copied, so commits are held back for the last small pass, and until the reset is on disk. Writes
 * go on gathering in the open transaction meanwhile. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "common/base/error.h"

struct event_base;
struct checkpoints;

/* `database` is the loop's connection, which uses wal_file.h. What an earlier process left in the
 * WAL is on disk when this returns. `progressed` is called whenever the thread has ended a step. */
struct checkpoints *checkpoints_open(struct event_base *loop, sqlite3 *database,
                                     void (*progressed)(void *context), void *context,
                                     struct error *error);
/* Waits for the step that is under way, without calling back. Accepts NULL. */
void checkpoints_close(struct checkpoints *checkpoints);

/* Takes the next step, if one is due. Call it after each transaction and each `progressed`, but
 * only while SQLite has no transaction open. Nothing else makes the two below become true. */
void checkpoints_advance(struct checkpoints *checkpoints);
bool checkpoints_hold_commits(const struct checkpoints *checkpoints);
/* While this is true, `progressed` must lead to checkpoints_advance(), so the open transaction will
 * have to be rolled back and made again. */
bool checkpoints_will_reset(const struct checkpoints *checkpoints);
/* Blocks until commits are not held back. */
void checkpoints_wait(struct checkpoints *checkpoints);
