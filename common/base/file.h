/* Whole files and folders. Every error names the path. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Appends the file to `contents`. More than `limit` bytes is ERROR_TOO_LARGE, and a missing file
 * ERROR_NOT_FOUND. The second form reads an open descriptor, which errors call `name`. */
int file_read(const char *path, size_t limit, struct buffer *contents, struct error *error);
int file_read_descriptor(int descriptor, const char *name, size_t limit, struct buffer *contents,
                         struct error *error);

/* Replaces the file durably: after a crash it holds either the old bytes or the new. */
int file_write(const char *path, const void *bytes, size_t length, mode_t mode,
               struct error *error);

/* file_write() in two steps, for a caller that needs the new file before it takes the old one's
 * place. `path` is borrowed. Close the draft in any case; that deletes it unless it was committed.
 */
struct file_draft {
    const char *target;
    char *path;
    int descriptor;
};
int file_draft_open(struct file_draft *draft, const char *path, struct error *error);
int file_draft_commit(struct file_draft *draft, const void *bytes, size_t length, mode_t mode,
                      struct error *error);
void file_draft_close(struct file_draft *draft);

/* True if `path` leads to the very file that is open as `descriptor`. */
bool file_is_at(int descriptor, const char *path);

bool file_exists(const char *path);

/* Makes the folder and any missing parents, open to their owner alone. */
int file_make_folder(const char *path, struct error *error);

/* Removes a file or folder with all beneath it, following no link. Absence is success. */
int file_remove_tree(const char *path, struct error *error);

/* Takes an exclusive lock, held until the returned descriptor is closed or the process ends.
 * ERROR_CONFLICT if someone else holds it. */
int file_lock(const char *path, struct error *error);

/* For `SCOPED(file_close) int descriptor`. Ignores a negative one. */
void file_close(int *descriptor);
