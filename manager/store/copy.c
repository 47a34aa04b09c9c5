#include "manager/store/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/store/connection.h"
#include "manager/store/replay.h"
#include "manager/store/wal_sync.h"

#define INCOMING_FILE STORE_FILE ".incoming"

struct copy {
    char *folder;
    char *path;
    char *incoming_path;
    int incoming;
    struct store store;
    struct replayer *replayer;
    struct copy_state state;
};

static void disconnect(struct copy *copy)
{
    replayer_destroy(TAKE(copy->replayer));
    store_disconnect(&copy->store);
}

/* Without a sync for each commit, SQLite still syncs its log before it copies from it, so a power
 * cut costs only the last commits. The large cache and log let one write of a page serve many. */
static int connect_to_copy(struct copy *copy, struct error *error)
{
    if (copy->replayer)
        return 0;
    if (store_connect(&copy->store, copy->path, SQLITE_OPEN_READWRITE, error) < 0 ||
        sql_execute(&copy->store,
                    "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; "
                    "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 4096; "
                    "PRAGMA journal_size_limit = 67108864",
                    error) < 0) {
        disconnect(copy);
        return -1;
    }
    sqlite3_limit(copy->store.database, SQLITE_LIMIT_ATTACHED, 0);
    copy->replayer = replayer_create(copy->store.database);
    return 0;
}

static void read_state(struct copy *copy)
{
    SCOPED_FREE char *log = text_format("%s-wal", copy->path);
    struct error ignored;
    copy->state = (struct copy_state){.exists = file_exists(copy->path) || file_exists(log)};
    if (copy->state.exists && (connect_to_copy(copy, &ignored) < 0 ||
                               ancestry_read(&copy->store, &copy->state.ancestry, &ignored) < 0))
        copy->state = (struct copy_state){.exists = true, .is_damaged = true};
}

/* Removes all but the last `spared` of the files whose names start so, in the order of the names,
 * each with its log. */
static void remove_files(const struct copy *copy, const char *start, size_t spared)
{
    SCOPED(buffer_release) struct buffer pattern = {0};
    for (const char *letter = copy->folder; *letter; letter++)
        buffer_format(&pattern, strchr("\\*?[", *letter) ? "\\%c" : "%c", *letter);
    buffer_format(&pattern, "/%s*", start);
    glob_t found = {0};
    if (glob(buffer_text(&pattern), 0, NULL, &found) != 0)
        return;
    size_t seen = 0;
    for (size_t index = found.gl_pathc; index-- > 0;) {
        const char *path = found.gl_pathv[index];
        bool is_log = text_ends_with(path, "-wal") || text_ends_with(path, "-shm");
        if (seen >= spared)
            unlink(path);
        seen += !is_log;
    }
    globfree(&found);
}

struct copy *copy_open(const char *folder)
{
    struct copy *copy = memory_allocate(sizeof *copy);
    copy->folder = text_copy(folder);
    copy->path = text_format("%s/" STORE_FILE, folder);
    copy->incoming_path = text_format("%s/" INCOMING_FILE, folder);
    copy->incoming = -1;
    remove_files(copy, INCOMING_FILE, 0);
    remove_files(copy, STORE_OUTGOING_FILE, 0);
    read_state(copy);
    return copy;
}

void copy_close(struct copy *copy)
{
    if (!copy)
        return;
    copy_discard(copy);
    disconnect(copy);
    free(copy->folder);
    free(copy->path);
    free(copy->incoming_path);
    free(copy);
}

const struct copy_state *copy_state(const struct copy *copy)
{
    return &copy->state;
}

static int undo(struct copy *copy)
{
    if (!sqlite3_get_autocommit(copy->store.database))
        sqlite3_exec(copy->store.database, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}

int copy_apply(struct copy *copy, const char *bytes, size_t length, struct error *error)
{
    if (copy->state.ancestry.count == 0)
        return error_set(error, ERROR_CONFLICT, "%s is not a copy of a leader's", copy->path);
    if (connect_to_copy(copy, error) < 0)
        return -1;
    if (sqlite3_get_autocommit(copy->store.database) &&
        sql_execute(&copy->store, "BEGIN IMMEDIATE", error) < 0)
        return -1;
    return replayer_run(copy->replayer, bytes, length, error) < 0 ? undo(copy) : 0;
}

int copy_commit(struct copy *copy, struct error *error)
{
    if (!copy->replayer || sqlite3_get_autocommit(copy->store.database))
        return 0;
    struct ancestry ancestry;
    if (ancestry_read(&copy->store, &ancestry, error) < 0 ||
        sql_execute(&copy->store, "COMMIT", error) < 0)
        return undo(copy);
    copy->state.ancestry = ancestry;
    return 0;
}

void copy_discard(struct copy *copy)
{
    if (copy->replayer)
        undo(copy);
    if (copy->incoming < 0)
        return;
    file_close(&copy->incoming);
    remove_files(copy, INCOMING_FILE, 0);
}

int copy_receive(struct copy *copy, const char *bytes, size_t length, struct error *error)
{
    if (copy->incoming < 0)
        copy->incoming = open(copy->incoming_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (copy->incoming < 0)
        return error_system(error, "%s", copy->incoming_path);
    while (length > 0) {
        ssize_t written = write(copy->incoming, bytes, length);
        if (written < 0)
            return error_system(error, "%s", copy->incoming_path);
        bytes += written;
        length -= (size_t)written;
    }
    /* Otherwise all of it would be left for the sync at the end, which a takeover may wait for. */
    sync_file_range(copy->incoming, 0, 0, SYNC_FILE_RANGE_WRITE);
    return 0;
}

static int inspect_incoming(const struct copy *copy, struct ancestry *ancestry, struct error *error)
{
    SCOPED(store_disconnect) struct store incoming = {0};
    if (fsync(copy->incoming) < 0)
        return error_system(error, "%s", copy->incoming_path);
    if (store_connect(&incoming, copy->incoming_path, SQLITE_OPEN_READWRITE, error) < 0 ||
        ancestry_read(&incoming, ancestry, error) < 0)
        return -1;
    if (ancestry->count == 0)
        return error_set(error, ERROR_INVALID, "the snapshot is not a leader's database");
    return 0;
}

/* SQLite would apply a log that was left behind to whichever database next had that name. The last
 * connection to close removes it, so it stays only beside a reader, or on a full disk. */
static int make_self_contained(struct copy *copy, struct error *error)
{
    SCOPED_FREE char *log = text_format("%s-wal", copy->path);
    if (connect_to_copy(copy, error) < 0 ||
        sql_execute(&copy->store, "PRAGMA user_version", error) < 0)
        return -1;
    disconnect(copy);
    if (file_exists(log))
        return error_set(error, ERROR_UNAVAILABLE,
                         "cannot replace %s while a backup reads it, or its disk is full",
                         copy->path);
    return 0;
}

static char *name_to_set_aside(const struct copy *copy, int64_t date)
{
    for (time_t seconds = date / CLOCK_SECOND;; seconds++) {
        struct tm parts = {0};
        char stamp[32] = "";
        strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
        char *path = text_format("%s/" COPY_SET_ASIDE_FILE "%s", copy->folder, stamp);
        if (!file_exists(path))
            return path;
        free(path);
    }
}

/* The log goes first: a database without its log is an older one, and a log alone is damage. */
static int move_aside(struct copy *copy, int64_t date, char **kept, struct error *error)
{
    disconnect(copy);
    SCOPED_FREE char *target = name_to_set_aside(copy, date);
    remove_files(copy, COPY_SET_ASIDE_FILE, COPY_MOST_SET_ASIDE - 1);
    const char *const endings[] = {"-shm", "-wal", ""};
    for (size_t index = 0; index < COUNT_OF(endings); index++) {
        SCOPED_FREE char *from = text_format("%s%s", copy->path, endings[index]);
        SCOPED_FREE char *to = text_format("%s%s", target, endings[index]);
        if (rename(from, to) < 0 && errno != ENOENT)
            return error_system(error, "renaming %s", from);
    }
    *kept = TAKE(target);
    return 0;
}

static bool is_worth_keeping(const struct copy_state *state, const struct ancestry *successor)
{
    int64_t shared = ancestry_last_shared(&state->ancestry, successor);
    return shared < 0 || state->ancestry.commit - shared > COPY_MOST_COMMITS_DROPPED;
}

static int make_way(struct copy *copy, const struct ancestry *successor, int64_t date, char **kept,
                    struct error *error)
{
    if (!copy->state.exists)
        return 0;
    if (!copy->state.is_damaged && make_self_contained(copy, error) < 0)
        return -1;
    return is_worth_keeping(&copy->state, successor) ? move_aside(copy, date, kept, error) : 0;
}

static int replace(struct copy *copy, int64_t date, char **kept, struct error *error)
{
    struct ancestry successor;
    if (inspect_incoming(copy, &successor, error) < 0 ||
        make_way(copy, &successor, date, kept, error) < 0 ||
        wal_sync_folder_of(copy->path, error) < 0)
        return -1;
    if (rename(copy->incoming_path, copy->path) < 0)
        return error_system(error, "renaming %s", copy->incoming_path);
    return wal_sync_folder_of(copy->path, error);
}

int copy_install(struct copy *copy, int64_t date, char **kept, struct error *error)
{
    *kept = NULL;
    int result = replace(copy, date, kept, error);
    copy_discard(copy);
    read_state(copy);
    return result;
}

int copy_set_aside(struct copy *copy, int64_t date, char **kept, struct error *error)
{
    *kept = NULL;
    int result = copy->state.exists ? move_aside(copy, date, kept, error) : 0;
    read_state(copy);
    return result;
}
