#include "worker-agent/process/data_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/crypto.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "worker-agent/process/spawn.h"
#include "worker-agent/process/state_file.h"

#define IDENTITY_FILE "identity.json"

static void delete_in_background(char *path)
{
    char *arguments[] = {"rm", "-rf", "--", path, NULL};
    char *environment[] = {NULL};
    const int descriptors[] = {-1, -1, -1};
    struct error error;
    if (spawn_detached("/bin/rm", arguments, environment, descriptors, 3, &error) < 0)
        log_warning("deleting %s: %s", path, error.message);
}

/* Not file_remove_tree(), which goes by path: a job of another user could swap a folder for a link
 * under it. */
static int delete_now(const char *path, struct error *error)
{
    char *arguments[] = {"rm", "-rf", "--", (char *)path, NULL};
    char *environment[] = {NULL};
    pid_t child;
    int status = 0;
    errno = posix_spawn(&child, "/bin/rm", NULL, NULL, arguments, environment);
    if (errno != 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_system(error, "deleting %s", path);
    return status == 0 ? 0 : error_set(error, ERROR_INTERNAL, "cannot delete all of %s", path);
}

static int empty_trash(const struct data_folder *folder, struct error *error)
{
    SCOPED_FREE char *trash = text_format("%s/trash", folder->path);
    if (file_make_folder(trash, error) < 0)
        return -1;
    json_auto_t *names = state_file_list(trash, error);
    TREE_EACH_ITEM (name, names) {
        SCOPED_FREE char *path = text_format("%s/%s", trash, tree_as_string(name));
        if (text_starts_with(tree_as_string(name), "discarded-"))
            delete_in_background(path);
    }
    return names ? 0 : -1;
}

static int load_identity(struct data_folder *folder, struct error *error)
{
    json_auto_t *stored = state_file_read(folder->path, IDENTITY_FILE, error);
    if (!stored && error->kind != ERROR_NOT_FOUND)
        return -1;
    if (!stored) {
        char random[CRYPTO_UUID_SIZE];
        crypto_random_uuid(random);
        stored = json_pack("{ss}", "identity", random);
        if (state_file_write(folder->path, IDENTITY_FILE, stored, error) < 0)
            return -1;
    }
    folder->identity = text_format("process-%s", tree_string(stored, "identity"));
    return 0;
}

int data_folder_open(struct data_folder *folder, const char *path, struct error *error)
{
    *folder = (struct data_folder){.lock = -1};
    if (text_is_empty(path))
        return error_set(error, ERROR_INVALID, "the process backend needs --data-dir");
    if (file_make_folder(path, error) < 0)
        return -1;
    folder->path = realpath(path, NULL);
    if (!folder->path)
        return error_system(error, "%s", path);
    SCOPED_FREE char *lock = text_format("%s/agent.lock", folder->path);
    folder->lock = file_lock(lock, error);
    if (folder->lock < 0 && error->kind == ERROR_CONFLICT)
        return error_set(error, ERROR_CONFLICT, "another agent is already using %s", path);
    folder->attempts = text_format("%s/attempts", folder->path);
    if (folder->lock < 0 || file_make_folder(folder->attempts, error) < 0 ||
        empty_trash(folder, error) < 0)
        return -1;
    return load_identity(folder, error);
}

void data_folder_close(struct data_folder *folder)
{
    file_close(&folder->lock);
    free(folder->path);
    free(folder->attempts);
    free(folder->identity);
}

int data_folder_add_attempt(const struct data_folder *folder, const char *attempt_path,
                            struct error *error)
{
    SCOPED(file_close) int parent = open(folder->attempts, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || mkdir(attempt_path, 0700) < 0 || fsync(parent) < 0)
        return error_system(error, "making the folder %s", attempt_path);
    return 0;
}

int data_folder_discard(const struct data_folder *folder, const char *path, struct error *error)
{
    char random[17];
    crypto_random_hex(random, sizeof random);
    SCOPED_FREE char *target = text_format("%s/trash/discarded-%s", folder->path, random);
    /* The move fails on a full disk, which is when deleting matters most. */
    if (rename(path, target) < 0)
        return file_exists(path) ? delete_now(path, error) : 0;
    delete_in_background(target);
    return 0;
}
