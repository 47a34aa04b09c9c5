#include "worker-agent/process/census.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/process.h"
#include "worker-agent/process/process_table.h"

enum {
    HOMECOMING_LIMIT_MS = 10000,
    LOOK_AGAIN_MICROSECONDS = 50000
};

struct supervisor_process {
    pid_t id;
    const char *pod_folder; /* as it was when the supervisor started */
    const char *pod;        /* the end of that: "ATTEMPT/KEY" */
};

struct census {
    int (*visit)(void *context, const struct supervisor_process *supervisor, struct error *error);
    void *context;
};

/* The last two names of a path, or NULL. */
static const char *pod_of(const char *pod_folder)
{
    const char *last = strrchr(pod_folder, '/');
    const char *before = last ? memrchr(pod_folder, '/', (size_t)(last - pod_folder)) : NULL;
    return before ? before + 1 : NULL;
}

/* Only our own user's processes count, so that no one else can pose as a supervisor. */
static int visit_if_supervisor(void *context, pid_t id, struct error *error)
{
    static const char command[] = "ferry\0" PROCESS_SUPERVISE_COMMAND;
    SCOPED(buffer_release) struct buffer words = {0};
    if (process_table_read(id, "cmdline", &words, error) < 0)
        return -1;
    if (words.length <= sizeof command || memcmp(words.bytes, command, sizeof command) != 0)
        return 0;
    const char *pod_folder = words.bytes + sizeof command;
    SCOPED_FREE char *entry = text_format("/proc/%d", id);
    struct stat found;
    if (!pod_of(pod_folder) || stat(entry, &found) < 0 || found.st_uid != geteuid())
        return 0;
    const struct census *census = context;
    return census->visit(census->context,
                         &(struct supervisor_process){id, pod_folder, pod_of(pod_folder)}, error);
}

static bool has_open(pid_t id, const char *link, const char *pod_folder, const char *name)
{
    SCOPED_FREE char *held = text_format("/proc/%d/%s", id, link);
    SCOPED_FREE char *path = text_format("%s/%s", pod_folder, name);
    SCOPED(file_close) int descriptor = open(path, O_PATH | O_CLOEXEC);
    return file_is_at(descriptor, held);
}

static bool is_at_home(pid_t id, const char *pod_folder)
{
    SCOPED_FREE char *lock = text_format("fd/%d", POD_LOCK_DESCRIPTOR);
    return has_open(id, "cwd", pod_folder, ".") && has_open(id, lock, pod_folder, POD_LOCK);
}

static bool serves_copy_of(const struct data_folder *folder,
                           const struct supervisor_process *supervisor)
{
    SCOPED_FREE char *attempt = text_format("%s/%s", folder->attempts, supervisor->pod);
    SCOPED_FREE char *root = text_format("/proc/%d/cwd/../../..", supervisor->id);
    SCOPED_FREE char *identity = data_folder_read_identity(root);
    return file_exists(dirname(attempt)) || text_equal(identity, folder->identity);
}

/* ERROR_UNAVAILABLE if the supervisor may yet come home. */
static int call_home(void *context, const struct supervisor_process *supervisor,
                     struct error *error)
{
    const struct data_folder *folder = context;
    SCOPED_FREE char *here = text_format("%s/%s", folder->attempts, supervisor->pod);
    bool started_here = text_equal(supervisor->pod_folder, here);
    if (started_here)
        kill(supervisor->id, POD_HOMECOMING_SIGNAL);
    if (is_at_home(supervisor->id, here))
        return 0;
    if (started_here)
        return error_set(error, ERROR_UNAVAILABLE,
                         "%s was deleted or replaced, but its pod is still running under process "
                         "%d. Start the agent when that has ended",
                         here, supervisor->id);
    if (!serves_copy_of(folder, supervisor))
        return 0;
    return error_set(error, ERROR_CONFLICT,
                     "%s is a copy of the folder of a worker whose jobs are still running, such as "
                     "%s under process %d. Use that folder, or an empty one for a new worker",
                     folder->path, supervisor->pod_folder, supervisor->id);
}

int census_gather(const struct data_folder *folder, struct error *error)
{
    struct census census = {call_home, (void *)folder};
    int64_t deadline = clock_monotonic() + HOMECOMING_LIMIT_MS;
    while (process_table_each(visit_if_supervisor, &census, error) < 0) {
        if (error->kind != ERROR_UNAVAILABLE || clock_monotonic() > deadline)
            return -1;
        usleep(LOOK_AGAIN_MICROSECONDS);
    }
    return 0;
}

static int object_if_same_pod(void *context, const struct supervisor_process *supervisor,
                              struct error *error)
{
    if (!text_equal(supervisor->pod, pod_of(context)))
        return 0;
    kill(supervisor->id, POD_HOMECOMING_SIGNAL);
    return error_set(error, ERROR_CONFLICT, "it is process %d", supervisor->id);
}

bool census_confirms_loss(const char *pod_folder)
{
    struct error ignored;
    struct census census = {object_if_same_pod, (void *)pod_folder};
    return process_table_each(visit_if_supervisor, &census, &ignored) == 0;
}
