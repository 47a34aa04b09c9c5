#include "manager/store/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/store/connection.h"

enum {
    MIB = 1024 * 1024,
    PAGES_PER_STEP = 1024,
    SPARE_SPACE = 64 * MIB /* for the leader's own commits */
};

struct snapshot {
    char *folder;
    char *path;
    struct store source;
    struct store target;
    sqlite3_backup *backup;
    int64_t commit;
    int64_t size;
    int descriptor;
    int64_t offset;
};

struct snapshot *snapshot_create(const char *folder, int64_t number)
{
    struct snapshot *snapshot = memory_allocate(sizeof *snapshot);
    snapshot->folder = text_copy(folder);
    snapshot->path = text_format("%s/" STORE_OUTGOING_FILE "%lld", folder, (long long)number);
    snapshot->descriptor = -1;
    return snapshot;
}

static void disconnect(struct snapshot *snapshot)
{
    if (snapshot->backup)
        sqlite3_backup_finish(TAKE(snapshot->backup));
    store_disconnect(&snapshot->source);
    store_disconnect(&snapshot->target);
}

void snapshot_destroy(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    disconnect(snapshot);
    unlink(snapshot->path);
    file_close(&snapshot->descriptor);
    free(snapshot->folder);
    free(snapshot->path);
    free(snapshot);
}

static int check_space(const struct snapshot *snapshot, struct error *error)
{
    struct statvfs disk;
    if (statvfs(snapshot->folder, &disk) < 0)
        return error_system(error, "%s", snapshot->folder);
    uint64_t needed = (uint64_t)snapshot->size + SPARE_SPACE;
    if ((uint64_t)disk.f_bavail * disk.f_frsize >= needed)
        return 0;
    return error_set(error, ERROR_UNAVAILABLE, "a snapshot needs %llu MiB of free space in %s",
                     (unsigned long long)(needed / MIB), snapshot->folder);
}

/* The read transaction stays open, so that later commits do not make the copying start again. */
static int begin(struct snapshot *snapshot, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, snapshot->folder);
    struct store *source = &snapshot->source;
    struct store *target = &snapshot->target;
    struct ancestry ancestry;
    if (store_connect(source, path, SQLITE_OPEN_READONLY, error) < 0 ||
        sql_execute(source, "BEGIN", error) < 0 || ancestry_read(source, &ancestry, error) < 0 ||
        store_read_size(source, &snapshot->size, error) < 0 || check_space(snapshot, error) < 0)
        return -1;
    snapshot->commit = ancestry.commit;
    snapshot->descriptor = open(snapshot->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (snapshot->descriptor < 0)
        return error_system(error, "%s", snapshot->path);
    if (store_connect(target, snapshot->path, SQLITE_OPEN_READWRITE, error) < 0 ||
        sql_execute(target, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", error) < 0)
        return -1;
    snapshot->backup = sqlite3_backup_init(target->database, "main", source->database, "main");
    return snapshot->backup ? 0 : sql_error(target, error);
}

int snapshot_step(struct snapshot *snapshot, struct error *error)
{
    if (!snapshot->backup && begin(snapshot, error) < 0)
        return -1;
    int code = sqlite3_backup_step(snapshot->backup, PAGES_PER_STEP);
    if (code == SQLITE_OK)
        return 1;
    disconnect(snapshot);
    unlink(snapshot->path);
    if (code != SQLITE_DONE)
        return error_set(error, ERROR_UNAVAILABLE, "%s: %s", snapshot->path, sqlite3_errstr(code));
    return 0;
}

int64_t snapshot_commit(const struct snapshot *snapshot)
{
    return snapshot->commit;
}

int snapshot_read(struct snapshot *snapshot, size_t most, struct buffer *bytes, struct error *error)
{
    size_t left = (size_t)(snapshot->size - snapshot->offset);
    size_t length = left < most ? left : most;
    SCOPED_FREE char *part = memory_resize(NULL, length + 1, 1);
    ssize_t got = pread(snapshot->descriptor, part, length, snapshot->offset);
    if (got < 0)
        return error_system(error, "%s", snapshot->path);
    if (got == 0)
        return error_set(error, ERROR_INTERNAL, "%s is cut short", snapshot->path);
    buffer_append(bytes, part, (size_t)got);
    snapshot->offset += got;
    return snapshot->offset < snapshot->size;
}
