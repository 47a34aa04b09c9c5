#include "worker-agent/process/data_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "worker-agent/process/journal.h"
#include "worker-agent/process/spawn.h"
#include "worker-agent/process/state_file.h"

#define IDENTITY_FILE "identity.json"
/* A journal: {"id": "from /etc/machine-id", "name": "the host's"} */
#define MACHINE_FILE "machine.json"

enum {
    LOCK_TRIES = 20,
    LOCK_PAUSE_MICROSECONDS = 50000
};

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

static char *name_identity(const json_t *stored)
{
    return stored ? text_format("process-%s", tree_string(stored, "identity")) : NULL;
}

char *data_folder_read_identity(const char *path)
{
    struct error ignored;
    json_auto_t *stored = state_file_read(path, IDENTITY_FILE, &ignored);
    return name_identity(stored);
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
    folder->identity = name_identity(stored);
    return 0;
}

/* The name of an abstract socket is held until its last descriptor is closed. */
static int claim_identity(struct data_folder *folder, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "ferry/%s", folder->identity);
    file_close(&folder->claim);
    folder->claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (folder->claim >= 0 && bind(folder->claim, (struct sockaddr *)&address, sizeof address) == 0)
        return 0;
    if (errno != EADDRINUSE)
        return error_system(error, "claiming the identity in %s", folder->path);
    return error_set(error, ERROR_CONFLICT,
                     "%s is a copy of a folder that another agent is using. A new worker needs an "
                     "empty folder",
                     folder->path);
}

static int take_lock(struct data_folder *folder, struct error *error)
{
    SCOPED_FREE char *lock = text_format("%s/agent.lock", folder->path);
    folder->lock = file_lock(lock, error);
    if (folder->lock < 0 && error->kind == ERROR_CONFLICT)
        return error_set(error, ERROR_CONFLICT, "another agent is already using %s", folder->path);
    return folder->lock < 0 ? -1 : 0;
}

/* A child that a killed agent had just forked holds the agent's descriptors for a moment. */
static int insist(int (*take)(struct data_folder *folder, struct error *error),
                  struct data_folder *folder, struct error *error)
{
    for (int tries = 1; take(folder, error) < 0; tries++) {
        if (error->kind != ERROR_CONFLICT || tries == LOCK_TRIES)
            return -1;
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return 0;
}

static json_t *describe_machine(void)
{
    struct utsname system = {0};
    uname(&system);
    SCOPED(buffer_release) struct buffer id = {0};
    struct error ignored; /* containers often have none */
    file_read("/etc/machine-id", 4096, &id, &ignored);
    buffer_truncate(&id, strspn(buffer_text(&id), "0123456789abcdef"));
    return json_pack("{ss so}", "id", buffer_text(&id), "name", tree_new_string(system.nodename));
}

/* Nothing here can tell whether jobs still run on another machine. A new name alone is no move. */
static int check_machine(const struct data_folder *folder, struct error *error)
{
    bool copied = false;
    json_auto_t *last = journal_read(folder->path, MACHINE_FILE, &copied, error);
    if (!last && error->kind != ERROR_NOT_FOUND)
        return -1;
    json_auto_t *this = describe_machine();
    bool have_ids = *tree_string(last, "id") && *tree_string(this, "id");
    if ((have_ids && !tree_equal(tree_get(last, "id"), tree_get(this, "id"))) ||
        (copied && !tree_equal(tree_get(last, "name"), tree_get(this, "name"))))
        return error_set(error, ERROR_CONFLICT,
                         "%s comes from another machine, %s, where its jobs may still be running. "
                         "If they and that agent have ended, delete %s/" MACHINE_FILE,
                         folder->path, tree_string(last, "name"), folder->path);
    if ((copied || !tree_equal(last, this)) &&
        journal_write(folder->path, MACHINE_FILE, this, error) < 0)
        log_warning("%s", error->message);
    return 0;
}

int data_folder_open(struct data_folder *folder, const char *path, struct error *error)
{
    *folder = (struct data_folder){.lock = -1, .claim = -1};
    if (text_is_empty(path))
        return error_set(error, ERROR_INVALID, "the process backend needs --data-dir");
    if (file_make_folder(path, error) < 0)
        return -1;
    folder->path = realpath(path, NULL);
    if (!folder->path)
        return error_system(error, "%s", path);
    folder->attempts = text_format("%s/attempts", folder->path);
    if (insist(take_lock, folder, error) < 0 || load_identity(folder, error) < 0 ||
        insist(claim_identity, folder, error) < 0 || check_machine(folder, error) < 0 ||
        file_make_folder(folder->attempts, error) < 0)
        return -1;
    return empty_trash(folder, error);
}

void data_folder_close(struct data_folder *folder)
{
    file_close(&folder->claim);
    file_close(&folder->lock);
    free(folder->path);
    free(folder->attempts);
    free(folder->identity);
}

int data_folder_add_attempt(const struct data_folder *folder, const char *attempt_path,
                            struct error *error)
{
    if (file_make_folder(folder->attempts, error) < 0)
        return -1;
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
