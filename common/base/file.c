#include "common/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

void file_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

int file_read_descriptor(int descriptor, const char *name, size_t limit, struct buffer *contents,
                         struct error *error)
{
    char block[16384];
    for (size_t total = 0;;) {
        ssize_t length = TEMP_FAILURE_RETRY(read(descriptor, block, sizeof block));
        if (length < 0)
            return error_system(error, "%s", name);
        total += (size_t)length;
        if (total > limit)
            return error_set(error, ERROR_TOO_LARGE, "%s: larger than the limit of %zu bytes", name,
                             limit);
        buffer_append(contents, block, (size_t)length);
        if (length == 0)
            return 0;
    }
}

int file_read(const char *path, size_t limit, struct buffer *contents, struct error *error)
{
    SCOPED(file_close) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_system(error, "%s", path);
    return file_read_descriptor(descriptor, path, limit, contents, error);
}

static int write_durably(int descriptor, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes, length));
        if (written < 0)
            return -1;
        bytes += written;
        length -= (size_t)written;
    }
    return fsync(descriptor);
}

int file_draft_open(struct file_draft *draft, const char *path, struct error *error)
{
    *draft = (struct file_draft){.target = path, .path = text_format("%s.XXXXXX", path)};
    draft->descriptor = mkostemp(draft->path, O_CLOEXEC);
    if (draft->descriptor >= 0)
        return 0;
    error_system(error, "writing %s", path);
    free(TAKE(draft->path));
    return -1;
}

int file_draft_commit(struct file_draft *draft, const void *bytes, size_t length, mode_t mode,
                      struct error *error)
{
    if (fchmod(draft->descriptor, mode) < 0 ||
        write_durably(draft->descriptor, bytes, length) < 0 ||
        rename(draft->path, draft->target) < 0)
        return error_system(error, "writing %s", draft->target);
    SCOPED_FREE char *path = TAKE(draft->path);
    SCOPED(file_close) int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fsync(folder) < 0)
        return error_system(error, "writing %s", draft->target);
    return 0;
}

void file_draft_close(struct file_draft *draft)
{
    if (draft->path)
        unlink(draft->path);
    free(draft->path);
    file_close(&draft->descriptor);
}

int file_write(const char *path, const void *bytes, size_t length, mode_t mode, struct error *error)
{
    SCOPED(file_draft_close) struct file_draft draft;
    if (file_draft_open(&draft, path, error) < 0)
        return -1;
    return file_draft_commit(&draft, bytes, length, mode, error);
}

bool file_is_at(int descriptor, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

int file_make_folder(const char *path, struct error *error)
{
    struct stat found;
    if (stat(path, &found) == 0)
        return S_ISDIR(found.st_mode) ? 0
                                      : error_set(error, ERROR_INVALID, "%s: not a folder", path);
    SCOPED_FREE char *copy = text_copy(path);
    const char *parent = dirname(copy);
    if (!text_equal(parent, path) && file_make_folder(parent, error) < 0)
        return -1;
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_system(error, "making the folder %s", path);
    return 0;
}

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *position)
{
    (void)found, (void)type, (void)position;
    return remove(path);
}

int file_remove_tree(const char *path, struct error *error)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
        return error_system(error, "removing %s", path);
    return 0;
}

int file_lock(const char *path, struct error *error)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_system(error, "%s", path);
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return descriptor;
    if (errno == EWOULDBLOCK)
        error_set(error, ERROR_CONFLICT, "%s is locked by another process", path);
    else
        error_system(error, "locking %s", path);
    close(descriptor);
    return -1;
}
