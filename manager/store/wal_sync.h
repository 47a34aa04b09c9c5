/* Syncing SQLite's write-ahead log (WAL) from any thread.
 *
 * A sync that fails ends the process. Its commits cannot be rolled back, nobody can know which of
 * them are on disk, and a second sync may succeed without writing them. Nothing that depends on
 * them has left the process, so ending it is no worse than a crash. */
#pragma once

#include <sqlite3.h>

#include "common/base/error.h"

struct wal_sync;

/* Each thread needs its own, as the kernel reports a failure once to each open file. This also
 * syncs the folder, in case the WAL is new. */
struct wal_sync *wal_sync_open(sqlite3 *database, struct error *error);
/* Accepts NULL. */
void wal_sync_close(struct wal_sync *wal);

/* Blocks until all that has been written is on disk, or has failed to get there. */
void wal_sync_run(struct wal_sync *wal);
/* On the loop's thread, after each run and before anything relies on it. Returns only on success.
 */
void wal_sync_check(const struct wal_sync *wal);

/* Syncs the folder that holds `path`. This failure is only returned. */
int wal_sync_folder_of(const char *path, struct error *error);

/* For a sync that SQLite made. */
_Noreturn void wal_sync_end_process(const char *path, const char *cause);
