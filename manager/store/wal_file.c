/* The default VFS opens each file, and some of the file's methods are then replaced. The formats
 * and locks that this relies on are fixed by https://sqlite.org/walformat.html. */
#include "manager/store/wal_file.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

enum {
    BUSY_TIMEOUT = 2000, /* for an outside writer, such as the sqlite3 shell */
    HEADER_SIZE = 32,
    WRITE_LOCK = 0,
    FIRST_WAL_READ_LOCK = 4, /* whoever starts the WAL afresh takes these all at once */
    WAL_READ_LOCKS = 4,
    GATHERED_SIZE = 127 * 1024, /* SQLite's own write takes less than 128 KiB */
    SHRINK_STEP = 4 * 1024 * 1024
};

/* What a connection knows about its WAL. */
struct writer {
    bool is_committing;
    bool keeps_space;
    bool is_reset_synced;
    bool has_new_header;      /* since the last sync that SQLite asked for */
    sqlite3_int64 end;        /* of all that this transaction has written */
    sqlite3_int64 size_limit; /* what the file is being cut down to, or 0 */
    sqlite3_int64 gathered_at;
    int gathered_length;
    char gathered[GATHERED_SIZE];
};

/* It lies behind the default VFS's own part of a file. */
struct layer {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *inner;
    struct writer *writer; /* owned by the database's file, and shared with its WAL's */
};

static sqlite3_vfs *inner_vfs;

static size_t layer_offset(void)
{
    size_t alignment = _Alignof(struct layer);
    return ((size_t)inner_vfs->szOsFile + alignment - 1) / alignment * alignment;
}

static struct layer *layer_of(sqlite3_file *file)
{
    return (struct layer *)((char *)file + layer_offset());
}

static int flush(sqlite3_file *wal)
{
    const struct layer *layer = layer_of(wal);
    struct writer *writer = layer->writer;
    if (writer->gathered_length == 0)
        return SQLITE_OK;
    int code =
        layer->inner->xWrite(wal, writer->gathered, writer->gathered_length, writer->gathered_at);
    /* SQLite takes these bytes as written, so they are kept until it has rolled back. */
    if (code == SQLITE_OK)
        writer->gathered_length = 0;
    return code;
}

/* SQLite writes each frame in two pieces. Gathering them is safe because it asks for a sync before
 * it shows a commit to anyone, so a write that fails still fails its commit. */
static int write_wal(sqlite3_file *wal, const void *bytes, int length, sqlite3_int64 offset)
{
    struct writer *writer = layer_of(wal)->writer;
    if (offset != writer->gathered_at + writer->gathered_length ||
        length > GATHERED_SIZE - writer->gathered_length) {
        int code = flush(wal);
        if (code != SQLITE_OK)
            return code;
        writer->gathered_at = offset;
    }
    memcpy(writer->gathered + writer->gathered_length, bytes, (size_t)length);
    writer->gathered_length += length;
    writer->has_new_header |= offset == 0;
    if (offset + length > writer->end)
        writer->end = offset + length;
    return SQLITE_OK;
}

static int read_wal(sqlite3_file *wal, void *bytes, int length, sqlite3_int64 offset)
{
    const struct layer *layer = layer_of(wal);
    const struct writer *writer = layer->writer;
    bool overlaps = offset < writer->gathered_at + writer->gathered_length &&
                    offset + length > writer->gathered_at;
    int code = overlaps ? flush(wal) : SQLITE_OK;
    return code == SQLITE_OK ? layer->inner->xRead(wal, bytes, length, offset) : code;
}

/* Freeing a large file at once would hold up the loop, so each commit frees a little. All beyond
 * the commit is unused, and nobody else can be writing. */
static void shrink(sqlite3_file *wal)
{
    const struct layer *layer = layer_of(wal);
    struct writer *writer = layer->writer;
    sqlite3_int64 least = writer->size_limit > writer->end ? writer->size_limit : writer->end;
    sqlite3_int64 size = 0;
    if (layer->inner->xFileSize(wal, &size) != SQLITE_OK || size <= least ||
        layer->inner->xTruncate(wal, size - SHRINK_STEP > least ? size - SHRINK_STEP : least) !=
            SQLITE_OK)
        writer->size_limit = 0;
}

static int sync_wal(sqlite3_file *wal, int flags)
{
    const struct layer *layer = layer_of(wal);
    struct writer *writer = layer->writer;
    bool is_for_header = writer->has_new_header;
    bool is_needed = is_for_header ? !writer->is_reset_synced : !writer->is_committing;
    writer->has_new_header = writer->is_reset_synced = false;
    int code = flush(wal);
    if (code != SQLITE_OK)
        return code;
    if (writer->size_limit && writer->is_committing && !is_for_header)
        shrink(wal);
    return is_needed ? layer->inner->xSync(wal, flags) : SQLITE_OK;
}

static int truncate_wal(sqlite3_file *wal, sqlite3_int64 size)
{
    const struct layer *layer = layer_of(wal);
    struct writer *writer = layer->writer;
    /* A WAL with no valid header is empty, and writing over old space is quicker than growing. */
    if (writer->keeps_space && size == 0)
        return layer->inner->xWrite(wal, (char[HEADER_SIZE]){0}, HEADER_SIZE, 0);
    if (writer->is_committing) {
        writer->size_limit = size;
        return SQLITE_OK;
    }
    return layer->inner->xTruncate(wal, size);
}

static int lock_index(sqlite3_file *database, int first, int count, int flags)
{
    const struct layer *layer = layer_of(database);
    struct writer *writer = layer->writer;
    /* To SQLite this looks like a reader, so it appends, and has no new header to sync. */
    if (writer->is_committing && first == FIRST_WAL_READ_LOCK && count == WAL_READ_LOCKS &&
        flags == (SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE))
        return SQLITE_BUSY;
    /* Whatever is left at the end of a transaction was rolled back. */
    if (first == WRITE_LOCK && (flags & SQLITE_SHM_UNLOCK))
        writer->end = writer->gathered_length = 0;
    return layer->inner->xShmLock(database, first, count, flags);
}

static int close_database(sqlite3_file *database)
{
    const struct layer *layer = layer_of(database);
    free(layer->writer);
    return layer->inner->xClose(database);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *given)
{
    (void)vfs;
    int code = inner_vfs->xOpen(inner_vfs, name, file, flags, given);
    if (code != SQLITE_OK || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return code;
    struct layer *layer = layer_of(file);
    *layer = (struct layer){.methods = *file->pMethods, .inner = file->pMethods};
    file->pMethods = &layer->methods;
    if (flags & SQLITE_OPEN_MAIN_DB) {
        layer->writer = memory_allocate(sizeof *layer->writer);
        layer->methods.xShmLock = lock_index;
        layer->methods.xClose = close_database;
    } else {
        layer->writer = layer_of(sqlite3_database_file_object(name))->writer;
        layer->methods.xRead = read_wal;
        layer->methods.xWrite = write_wal;
        layer->methods.xSync = sync_wal;
        layer->methods.xTruncate = truncate_wal;
    }
    return SQLITE_OK;
}

int wal_file_connect(const char *path, sqlite3 **database)
{
    static sqlite3_vfs vfs;
    if (!inner_vfs) {
        inner_vfs = sqlite3_vfs_find(NULL);
        vfs = *inner_vfs;
        vfs.zName = "ferry";
        vfs.szOsFile = (int)(layer_offset() + sizeof(struct layer));
        vfs.xOpen = open_file;
        sqlite3_vfs_register(&vfs, false);
    }
    int code =
        sqlite3_open_v2(path, database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs.zName);
    return code == SQLITE_OK ? sqlite3_busy_timeout(*database, BUSY_TIMEOUT) : code;
}

static struct writer *writer_of(sqlite3 *database)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return layer_of(file)->writer;
}

int wal_file_commit(sqlite3 *database)
{
    struct writer *writer = writer_of(database);
    writer->is_committing = true;
    int code = sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
    writer->is_committing = false;
    return code;
}

int wal_file_reset(sqlite3 *database, enum wal_file_space space)
{
    struct writer *writer = writer_of(database);
    writer->is_reset_synced = false;
    writer->keeps_space = space == WAL_FILE_KEEP_SPACE;
    sqlite3_busy_timeout(database, 0);
    int code = sqlite3_wal_checkpoint_v2(database, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(database, BUSY_TIMEOUT);
    writer->keeps_space = false;
    return code;
}

void wal_file_note_reset_synced(sqlite3 *database)
{
    writer_of(database)->is_reset_synced = true;
}
