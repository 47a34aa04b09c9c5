/* How the event loop's connection writes SQLite's write-ahead log (WAL): a thin layer over SQLite's
 * own file access, which gathers a commit's writes and lets its syncs be made elsewhere.
 *
 * A connection that uses it, with synchronous = FULL, is as safe as any other except through the
 * functions below. Those that return an int give SQLite's result code. */
#pragma once

#include <sqlite3.h>

/* As sqlite3_open_v2(), for a file that exists. */
int wal_file_connect(const char *path, sqlite3 **database);

/* Commits without a sync. The commit is on disk once the caller has synced the WAL. It is always
 * appended, even where SQLite would have started the WAL afresh. */
int wal_file_commit(sqlite3 *database);

enum wal_file_space {
    WAL_FILE_KEEP_SPACE,
    WAL_FILE_FREE_SPACE
};

/* Empties the WAL. No transaction may be open. It takes no sync if a
 * checkpoint has copied everything, and fails at once if another connection is reading. */
int wal_file_reset(sqlite3 *database, enum wal_file_space space);
/* Says that the emptied WAL has been synced. Until then, the next write to it makes a sync of its
 * own: if new frames reached the disk under the old header, a recovery would apply the first few
 * old ones over a newer database. */
void wal_file_note_reset_synced(sqlite3 *database);
