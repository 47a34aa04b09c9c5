#include "worker-agent/process/account.h"

#include <errno.h>
#include <ftw.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"
#include "worker-agent/process/pod_folder.h"

enum {
    GROUP_LIMIT = 1024,
    OPEN_FOLDER_LIMIT = 16,
    PASSAGE_MODE = 0711
};

/* What the child of can_access() exits with. */
enum {
    PROBE_ALLOWED,
    PROBE_DENIED,
    PROBE_FAILED
};

static json_t *list_groups(const char *name, gid_t own)
{
    gid_t groups[GROUP_LIMIT];
    int count = GROUP_LIMIT;
    if (getgrouplist(name, own, groups, &count) < 0)
        count = GROUP_LIMIT;
    json_t *list = json_array();
    for (int index = 0; index < count; index++)
        json_array_append_new(list, json_integer(groups[index]));
    return list;
}

json_t *account_find(const char *name, struct error *error)
{
    const struct passwd *entry = getpwnam(name);
    const char *fault = !entry               ? "this machine has no such account"
                        : entry->pw_uid == 0 ? "that is root, from whom nothing can be kept"
                        : geteuid() != 0     ? "only an agent that runs as root can change user"
                                             : NULL;
    if (fault) {
        error_record(error, ERROR_INVALID, "--user %s: %s", name, fault);
        return NULL;
    }
    json_t *account =
        json_pack("{so sI sI so}", "name", tree_new_string(name), "uid", (json_int_t)entry->pw_uid,
                  "gid", (json_int_t)entry->pw_gid, "home", tree_new_string(entry->pw_dir));
    tree_set(account, list_groups(name, entry->pw_gid), "groups");
    return account;
}

void account_describe(const json_t *account, json_t *environment)
{
    tree_set_string(environment, tree_string(account, "name"), "USER");
    tree_set_string(environment, tree_string(account, "name"), "LOGNAME");
    tree_set_string(environment, tree_string(account, "home"), "HOME");
    /* A service account's shell refuses to run, and some programs start commands with it. */
    tree_set_string(environment, "/bin/sh", "SHELL");
}

int account_assume(const json_t *account)
{
    gid_t groups[GROUP_LIMIT];
    size_t count = 0;
    TREE_EACH_ITEM (group, tree_get(account, "groups"))
        if (count < GROUP_LIMIT)
            groups[count++] = (gid_t)json_integer_value(group);
    uid_t user = (uid_t)tree_integer(account, 0, "uid");
    errno = EINVAL;
    if (user == 0 || setgroups(count, groups) < 0 ||
        setgid((gid_t)tree_integer(account, 0, "gid")) < 0)
        return -1;
    return setuid(user);
}

/* Only trying it takes ACLs, and every folder on the way, into account. Returns 1, 0 or -1. */
static int can_access(const json_t *account, const char *path, int mode, struct error *error)
{
    pid_t child = fork();
    if (child == 0)
        _exit(account_assume(account) < 0 ? PROBE_FAILED
              : access(path, mode) == 0   ? PROBE_ALLOWED
                                          : PROBE_DENIED);
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_system(error, "checking %s", path);
    if (!WIFEXITED(status) || WEXITSTATUS(status) == PROBE_FAILED)
        return error_set(error, ERROR_INVALID,
                         "the agent is not allowed to change user; it needs CAP_SETUID and "
                         "CAP_SETGID");
    return WEXITSTATUS(status) == PROBE_ALLOWED;
}

static int open_passage(const char *folder, struct error *error)
{
    struct stat found;
    if (stat(folder, &found) < 0)
        return error_system(error, "%s", folder);
    if (found.st_uid != geteuid())
        return error_set(error, ERROR_INVALID,
                         "%s belongs to another user, who could steer the agent through it; "
                         "give it to root with chown -R",
                         folder);
    if (chmod(folder, (found.st_mode & ALLPERMS) | PASSAGE_MODE) < 0)
        return error_system(error, "%s", folder);
    return 0;
}

static int check_separation(const json_t *account, const char *folder, const char *attempts,
                            const char *credential, struct error *error)
{
    const struct {
        const char *path;
        int mode;
        bool wanted;
        const char *fault;
    } checks[] = {
        {attempts, X_OK, true, "jobs could not reach it; a folder above is closed to that user"},
        {folder, W_OK, false, "jobs could change it; use chmod go-w"},
        {credential, R_OK, false, "jobs could read it; give it to root, with mode 0600"},
    };
    for (size_t index = 0; index < COUNT_OF(checks) && checks[index].path; index++) {
        int allowed = can_access(account, checks[index].path, checks[index].mode, error);
        if (allowed < 0)
            return -1;
        if (allowed != checks[index].wanted)
            return error_set(error, ERROR_INVALID, "%s: %s", checks[index].path,
                             checks[index].fault);
    }
    return 0;
}

int account_prepare_data(const json_t *account, const char *folder, const char *attempts,
                         const char *credential, struct error *error)
{
    if (open_passage(folder, error) < 0 || open_passage(attempts, error) < 0 ||
        check_separation(account, folder, attempts, credential, error) < 0)
        return error_wrap(error, "--user %s", tree_string(account, "name"));
    return 0;
}

/* nftw() passes no context. */
static const json_t *new_owner;

static int give_entry(const char *path, const struct stat *found, int type, struct FTW *position)
{
    (void)found, (void)type, (void)position;
    return lchown(path, (uid_t)tree_integer(new_owner, 0, "uid"),
                  (gid_t)tree_integer(new_owner, 0, "gid"));
}

/* The folder itself goes last, so the account's other jobs cannot swap what is being walked. */
int account_prepare_pod(const json_t *account, struct error *error)
{
    new_owner = account;
    struct stat work;
    if (lstat(POD_WORK, &work) < 0 ||
        (work.st_uid == geteuid() &&
         nftw(POD_WORK, give_entry, OPEN_FOLDER_LIMIT, FTW_DEPTH | FTW_PHYS) != 0) ||
        chmod(".", PASSAGE_MODE) < 0 || chmod("..", PASSAGE_MODE) < 0)
        return error_system(error, "giving the working directory to %s",
                            tree_string(account, "name"));
    return open_passage("../..", error); /* it is closed if it was lost and made again */
}
