#include "manager/store/checkpoints.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "manager/store/disk_thread.h"
#include "manager/store/wal_file.h"
#include "manager/store/wal_sync.h"

enum {
    USUAL_LENGTH = 16 * 1024 * 1024,
    RETRY_GROWTH = 4 * 1024 * 1024,
    LAST_PASS_LENGTH = 1024 * 1024,
    MOST_PASSES = 4 /* for writers that the copying does not gain on */
};

enum stage {
    STAGE_IDLE,
    STAGE_COPYING,
    STAGE_COPIED,
    STAGE_COPYING_LAST, /* commits are held back from here on */
    STAGE_COPIED_ALL,
    STAGE_SYNCING_RESET
};

struct checkpoints {
    sqlite3 *database;
    struct disk_thread *thread;
    void (*progressed)(void *context);
    void *context;

    enum stage stage;
    int page_size;
    int frames; /* in the WAL, as of the last commit */
    int due_at; /* the number of frames at which the next checkpoint starts */
    int passes;

    /* These belong to the thread while it has a task. */
    sqlite3 *copier;
    struct wal_sync *wal;
    int code;
    int frames_found;
    int frames_copied;
};

static int note_length(void *context, sqlite3 *database, const char *name, int frames)
{
    (void)database, (void)name;
    ((struct checkpoints *)context)->frames = frames;
    return SQLITE_OK;
}

/* After a failed sync, the kernel may have dropped pages that an earlier pass counts as copied. A
 * new process copies the whole WAL again. */
static void end_process_if_sync_failed(sqlite3 *database, int code)
{
    if (code == SQLITE_IOERR_FSYNC || code == SQLITE_IOERR_DIR_FSYNC)
        wal_sync_end_process(sqlite3_db_filename(database, "main"), sqlite3_errstr(code));
}

static int extended_code(sqlite3 *database, int code)
{
    return code == SQLITE_OK ? code : sqlite3_extended_errcode(database);
}

/* SQLite syncs the WAL before it copies. It syncs the database only if no commit came meanwhile,
 * which would leave all of that waiting to the last pass. */
static void copy(void *context)
{
    struct checkpoints *checkpoints = context;
    sqlite3 *copier = checkpoints->copier;
    checkpoints->code = extended_code(
        copier, sqlite3_wal_checkpoint_v2(copier, "main", SQLITE_CHECKPOINT_PASSIVE,
                                          &checkpoints->frames_found, &checkpoints->frames_copied));
    if (checkpoints->code != SQLITE_OK)
        return;
    sqlite3_file *file = NULL;
    sqlite3_file_control(copier, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    checkpoints->code = file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
}

static void try_later(struct checkpoints *checkpoints)
{
    checkpoints->stage = STAGE_IDLE;
    checkpoints->due_at = checkpoints->frames + RETRY_GROWTH / checkpoints->page_size;
}

static void end_pass(void *context)
{
    struct checkpoints *checkpoints = context;
    int code = checkpoints->code;
    end_process_if_sync_failed(checkpoints->copier, code);
    if (code != SQLITE_OK && code != SQLITE_BUSY)
        log_warning("%s: cannot make a checkpoint: %s",
                    sqlite3_db_filename(checkpoints->copier, "main"), sqlite3_errstr(code));
    /* A pass stops short of what a reader, such as a backup, has not seen. */
    if (code != SQLITE_OK || checkpoints->frames_copied < checkpoints->frames_found)
        try_later(checkpoints);
    else
        checkpoints->stage = checkpoints->stage == STAGE_COPYING ? STAGE_COPIED : STAGE_COPIED_ALL;
    checkpoints->progressed(checkpoints->context);
}

static void start_pass(struct checkpoints *checkpoints, enum stage stage)
{
    checkpoints->stage = stage;
    checkpoints->passes++;
    disk_thread_start(checkpoints->thread, copy, end_pass, checkpoints);
}

static void sync_reset(void *context)
{
    wal_sync_run(((struct checkpoints *)context)->wal);
}

static void begin_afresh(struct checkpoints *checkpoints)
{
    wal_file_note_reset_synced(checkpoints->database);
    checkpoints->stage = STAGE_IDLE;
    checkpoints->frames = 0;
    checkpoints->due_at = USUAL_LENGTH / checkpoints->page_size;
}

static void end_reset(void *context)
{
    struct checkpoints *checkpoints = context;
    wal_sync_check(checkpoints->wal);
    begin_afresh(checkpoints);
    checkpoints->progressed(checkpoints->context);
}

static void start_reset(struct checkpoints *checkpoints)
{
    sqlite3 *database = checkpoints->database;
    int code = extended_code(database, wal_file_reset(database, WAL_FILE_KEEP_SPACE));
    end_process_if_sync_failed(database, code);
    if (code != SQLITE_OK) {
        try_later(checkpoints);
        return;
    }
    checkpoints->stage = STAGE_SYNCING_RESET;
    disk_thread_start(checkpoints->thread, sync_reset, end_reset, checkpoints);
}

void checkpoints_advance(struct checkpoints *checkpoints)
{
    if (checkpoints->stage == STAGE_IDLE && checkpoints->frames >= checkpoints->due_at) {
        checkpoints->passes = 0;
        start_pass(checkpoints, STAGE_COPYING);
    } else if (checkpoints->stage == STAGE_COPIED) {
        int left = checkpoints->frames - checkpoints->frames_copied;
        bool is_last = left <= LAST_PASS_LENGTH / checkpoints->page_size ||
                       checkpoints->passes + 1 == MOST_PASSES;
        start_pass(checkpoints, is_last ? STAGE_COPYING_LAST : STAGE_COPYING);
    } else if (checkpoints->stage == STAGE_COPIED_ALL) {
        start_reset(checkpoints);
    }
}

bool checkpoints_hold_commits(const struct checkpoints *checkpoints)
{
    return checkpoints->stage >= STAGE_COPYING_LAST;
}

bool checkpoints_will_reset(const struct checkpoints *checkpoints)
{
    return checkpoints->stage == STAGE_COPYING_LAST || checkpoints->stage == STAGE_COPIED_ALL;
}

void checkpoints_wait(struct checkpoints *checkpoints)
{
    while (checkpoints_hold_commits(checkpoints))
        disk_thread_wait(checkpoints->thread);
}

static int take_number(void *number, int count, char **values, char **names)
{
    (void)count, (void)names;
    *(int *)number = (int)strtol(values[0], NULL, 10);
    return 0;
}

static int connect_copier(struct checkpoints *checkpoints, struct error *error)
{
    const char *path = sqlite3_db_filename(checkpoints->database, "main");
    /* A connection finds the WAL only by reading. */
    if (sqlite3_open_v2(path, &checkpoints->copier, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        sqlite3_exec(checkpoints->copier,
                     "PRAGMA synchronous = FULL; PRAGMA user_version; PRAGMA page_size",
                     take_number, &checkpoints->page_size, NULL) != SQLITE_OK)
        return error_set(error, ERROR_INTERNAL, "%s: %s", path,
                         sqlite3_errmsg(checkpoints->copier));
    return 0;
}

/* A process that was killed may have left commits that it never synced. If it ended over a failed
 * sync, a second sync would succeed without writing them, so they are copied where that is
 * possible.
 */
static void settle_inherited(struct checkpoints *checkpoints)
{
    sqlite3 *database = checkpoints->database;
    int code = extended_code(database, wal_file_reset(database, WAL_FILE_FREE_SPACE));
    end_process_if_sync_failed(database, code);
    wal_sync_run(checkpoints->wal);
    wal_sync_check(checkpoints->wal);
    if (code == SQLITE_OK)
        begin_afresh(checkpoints);
    else
        try_later(checkpoints);
}

struct checkpoints *checkpoints_open(struct event_base *loop, sqlite3 *database,
                                     void (*progressed)(void *context), void *context,
                                     struct error *error)
{
    struct checkpoints *checkpoints = memory_allocate(sizeof *checkpoints);
    *checkpoints =
        (struct checkpoints){.database = database, .progressed = progressed, .context = context};
    if (connect_copier(checkpoints, error) < 0 ||
        !(checkpoints->wal = wal_sync_open(database, error)) ||
        !(checkpoints->thread = disk_thread_create(loop, DISK_THREAD_CHECKPOINT, error))) {
        checkpoints_close(checkpoints);
        return NULL;
    }
    /* This hook takes the place of SQLite's own checkpoints. */
    sqlite3_wal_hook(database, note_length, checkpoints);
    settle_inherited(checkpoints);
    return checkpoints;
}

static void ignore_progress(void *context)
{
    (void)context;
}

void checkpoints_close(struct checkpoints *checkpoints)
{
    if (!checkpoints)
        return;
    checkpoints->progressed = ignore_progress;
    if (checkpoints->thread)
        disk_thread_wait(checkpoints->thread);
    disk_thread_destroy(checkpoints->thread);
    sqlite3_wal_hook(checkpoints->database, NULL, NULL);
    sqlite3_close(checkpoints->copier);
    wal_sync_close(checkpoints->wal);
    free(checkpoints);
}
