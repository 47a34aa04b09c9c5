#include "manager/store/wal_sync.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

struct wal_sync {
    char *path;
    int descriptor; /* SQLite has no lock on this file, which closing it would drop */
    int failure;    /* an errno, or 0 */
};

/* EINVAL means that the file system does not sync folders. */
int wal_sync_folder_of(const char *path, struct error *error)
{
    SCOPED_FREE char *copy = text_copy(path);
    const char *folder = dirname(copy);
    SCOPED(file_close) int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0 || (fsync(descriptor) < 0 && errno != EINVAL))
        return error_system(error, "syncing %s", folder);
    return 0;
}

struct wal_sync *wal_sync_open(sqlite3 *database, struct error *error)
{
    struct wal_sync *wal = memory_allocate(sizeof *wal);
    wal->path = text_copy(sqlite3_filename_wal(sqlite3_db_filename(database, "main")));
    wal->descriptor = open(wal->path, O_RDWR | O_CLOEXEC);
    if (wal->descriptor < 0)
        error_system(error, "%s", wal->path);
    else if (wal_sync_folder_of(wal->path, error) == 0)
        return wal;
    wal_sync_close(wal);
    return NULL;
}

void wal_sync_close(struct wal_sync *wal)
{
    if (!wal)
        return;
    file_close(&wal->descriptor);
    free(wal->path);
    free(wal);
}

void wal_sync_run(struct wal_sync *wal)
{
    if (fdatasync(wal->descriptor) < 0)
        wal->failure = errno;
}

void wal_sync_check(const struct wal_sync *wal)
{
    if (wal->failure)
        wal_sync_end_process(wal->path, strerror(wal->failure));
}

void wal_sync_end_process(const char *path, const char *cause)
{
    log_error("cannot sync %s (%s), so the manager stops; it has acknowledged only what is on "
              "disk. Check the disk, and start it again",
              path, cause);
    _exit(EXIT_FAILURE);
}
