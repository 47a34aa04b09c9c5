#include "worker-agent/process/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "worker-agent/process/state_file.h"

enum {
    LEAST_RESERVE = 16 * 1024,
    RESERVE_LIMIT = 256 * 1024 * 1024,
    VERSION_SIZE = 17
};

/* No tool that copies files can carry a birth time over. Where none is kept, the inode must do. */
static json_t *describe_birth(int descriptor, const char *path)
{
    struct statx found = {0};
    statx(descriptor, path, AT_EMPTY_PATH, STATX_BTIME | STATX_INO, &found);
    return found.stx_mask & STATX_BTIME
               ? json_sprintf("%lld.%09u", (long long)found.stx_btime.tv_sec,
                              found.stx_btime.tv_nsec)
               : json_sprintf("inode %llu", (unsigned long long)found.stx_ino);
}

static int open_reserve(const char *path, int flags)
{
    SCOPED_FREE char *reserve = text_format("%s.reserve", path);
    return open(reserve, flags | O_CLOEXEC, 0600);
}

static int set_room_aside(const char *path, size_t length, struct error *error)
{
    SCOPED(file_close) int reserve = open_reserve(path, O_RDWR | O_CREAT);
    if (reserve < 0 || (errno = posix_fallocate(reserve, 0, LEAST_RESERVE + 2 * (off_t)length)))
        return error_system(error, "setting room aside for %s", path);
    return 0;
}

int journal_reserve(const char *folder, const char *name, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    return set_room_aside(path, 0, error);
}

static int replace_file(const char *path, json_t *state, struct error *error)
{
    SCOPED(file_draft_close) struct file_draft draft;
    if (file_draft_open(&draft, path, error) < 0)
        return -1;
    char version[VERSION_SIZE];
    crypto_random_hex(version, sizeof version);
    tree_set_string(state, version, "version");
    tree_set(state, describe_birth(draft.descriptor, ""), "birth");
    SCOPED_FREE char *text = tree_dump(state);
    if (file_draft_commit(&draft, text, strlen(text), 0600, error) < 0)
        return -1;
    struct error ignored; /* the room that there is may well do */
    set_room_aside(path, strlen(text), &ignored);
    return 0;
}

/* A NUL ends the text, since shortening the file would give its room away. */
static bool fill_reserve(const char *path, const json_t *state)
{
    SCOPED_FREE char *text = tree_dump(state);
    ssize_t length = (ssize_t)strlen(text) + 1;
    SCOPED(file_close) int reserve = open_reserve(path, O_WRONLY);
    return reserve >= 0 && lseek(reserve, 0, SEEK_END) >= length && flock(reserve, LOCK_EX) == 0 &&
           pwrite(reserve, text, (size_t)length, 0) == length && flock(reserve, LOCK_UN) == 0 &&
           fsync(reserve) == 0;
}

int journal_write(const char *folder, const char *name, const json_t *state, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    json_auto_t *marked = json_copy((json_t *)state);
    if (replace_file(path, marked, error) == 0)
        return 0;
    if (error->kind != ERROR_UNAVAILABLE)
        return -1;
    struct error unread;
    json_auto_t *stored = state_file_read(folder, name, &unread);
    tree_set_string(marked, tree_string(stored, "version"), "version");
    return (stored || unread.kind == ERROR_NOT_FOUND) && fill_reserve(path, marked) ? 0 : -1;
}

/* `*state` stays NULL if the reserve has never been used. */
static int read_reserve(const char *path, json_t **state, struct error *error)
{
    SCOPED(file_close) int reserve = open_reserve(path, O_RDONLY);
    if (reserve < 0 || flock(reserve, LOCK_SH) < 0)
        return errno == ENOENT ? 0 : error_system(error, "%s.reserve", path);
    SCOPED(buffer_release) struct buffer contents = {0};
    if (file_read_descriptor(reserve, path, RESERVE_LIMIT, &contents, error) < 0)
        return -1;
    struct error unused;
    *state = tree_parse_foreign(buffer_text(&contents), strlen(buffer_text(&contents)), &unused);
    return 0;
}

json_t *journal_read(const char *folder, const char *name, bool *copied, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    /* Looked at before and after, since a writer may replace the file in between. */
    json_auto_t *before = describe_birth(AT_FDCWD, path);
    json_auto_t *stored = state_file_read(folder, name, error);
    json_auto_t *after = describe_birth(AT_FDCWD, path);
    json_auto_t *later = NULL;
    if ((!stored && error->kind != ERROR_NOT_FOUND) || read_reserve(path, &later, error) < 0)
        return NULL;
    const json_t *birth = tree_get(stored, "birth");
    *copied = birth && tree_equal(before, after) && !tree_equal(birth, after);
    bool follows =
        later && text_equal(tree_string(later, "version"), tree_string(stored, "version"));
    json_t *state = follows ? TAKE(later) : TAKE(stored);
    json_object_del(state, "version");
    json_object_del(state, "birth");
    return state;
}
