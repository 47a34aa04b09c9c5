#include "worker-agent/process/container.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "worker-agent/process/account.h"
#include "worker-agent/process/plan.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/spawn.h"
#include "worker-agent/process/sweep.h"

enum {
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
    LAST_READS = 64 /* more than empties a pipe, yet ends if something still fills it */
};

/* What a child sends back if it cannot become the program. */
struct start_failure {
    int exit_code;
    int number; /* the errno */
    char message[400];
};

int container_open(struct container *container, const json_t *pod_plan, const json_t *plan,
                   struct error *error)
{
    *container = (struct container){.plan = plan, .account = tree_get(pod_plan, "account")};
    SCOPED_FREE char *path = text_format("%s" POD_LOG_SUFFIX, tree_string(plan, "name"));
    container->log = log_writer_open(path, tree_integer(pod_plan, INT64_MAX, "logLimit"), error);
    return container->log ? 0 : -1;
}

static void close_output(struct container *container)
{
    if (!container->output)
        return;
    int descriptor = event_get_fd(container->output);
    event_free(TAKE(container->output));
    close(descriptor);
}

void container_close(struct container *container)
{
    close_output(container);
    log_writer_close(container->log);
}

static bool copy_output(struct container *container)
{
    char block[65536];
    ssize_t length = read(event_get_fd(container->output), block, sizeof block);
    if (length > 0)
        log_writer_append(container->log, block, (size_t)length, clock_now());
    else if (length == 0)
        close_output(container);
    return length > 0;
}

static void on_output(evutil_socket_t descriptor, short what, void *context)
{
    (void)descriptor, (void)what;
    copy_output(context);
}

/* Returns only if it fails. */
static void become_program(const json_t *plan, int output, struct start_failure *failure)
{
    spawn_reset_signals();
    const char *folder = tree_string(plan, "workingDir");
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 || chdir(folder) < 0) {
        failure->number = errno;
        snprintf(failure->message, sizeof failure->message,
                 "cannot use the working directory \"%s\": %s", folder, strerror(errno));
        return;
    }
    SCOPED_FREE char **arguments = spawn_list(tree_get(plan, "arguments"));
    environ = spawn_list(tree_get(plan, "environment")); /* so that its own PATH is searched */
    execvp(arguments[0], arguments);
    failure->number = errno;
    bool missing = errno == ENOENT;
    failure->exit_code = missing ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    snprintf(failure->message, sizeof failure->message, "cannot run \"%s\": %s", arguments[0],
             missing ? "not found on this machine (a process worker does not use the image)"
                     : strerror(errno));
}

/* The pipe must be the user's too, or the program could not open /dev/stdout. */
static bool change_user(const json_t *account, int output, struct start_failure *failure)
{
    if (!account || (fchown(output, (uid_t)tree_integer(account, 0, "uid"), (gid_t)-1) == 0 &&
                     account_assume(account) == 0))
        return true;
    failure->number = errno;
    snprintf(failure->message, sizeof failure->message, "cannot become the user %s: %s",
             tree_string(account, "name"), strerror(errno));
    return false;
}

/* Returns once the program has begun, so its process group exists and hears signals. */
static pid_t fork_program(const struct container *container, int output,
                          struct start_failure *failure)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    SCOPED(file_close) int reading = ends[0];
    pid_t supervisor = getpid();
    pid_t child = fork();
    if (child == 0) {
        /* With no supervisor, nothing could record the outcome or carry out a stop. A change of
         * user clears that signal, so it comes first. */
        if (setpgid(0, 0) == 0 && change_user(container->account, output, failure) &&
            prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == supervisor)
            become_program(container->plan, output, failure);
        _exit(write(ends[1], failure, sizeof *failure) < 0 ? PLAN_EXIT_START_ERROR
                                                           : failure->exit_code);
    }
    close(ends[1]);
    if (child < 0)
        return -1;
    return TEMP_FAILURE_RETRY(read(reading, failure, sizeof *failure)) > 0 ? 0 : child;
}

static void fail_start(struct container *container, const struct start_failure *failure)
{
    container->stage = CONTAINER_CLEARING;
    container->exit_code = failure->exit_code;
    snprintf(container->ending, sizeof container->ending, "container %s: %s",
             tree_string(container->plan, "name"), failure->message);
    SCOPED_FREE char *line = text_format("ferry: %s\n", failure->message);
    log_writer_append(container->log, line, strlen(line), clock_now());
}

static bool is_shortage(int number)
{
    return number == EAGAIN || number == ENOMEM || number == EMFILE || number == ENFILE;
}

/* Output goes through a pipe: a script's `> /dev/stdout` would empty a file. */
int container_start(struct container *container, struct event_base *loop, struct error *error)
{
    struct start_failure failure = {PLAN_EXIT_START_ERROR, 0, "cannot set up its process"};
    int ends[2] = {-1, -1};
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork_program(container, ends[1], &failure);
    int number = child < 0 ? errno : failure.number;
    file_close(&ends[1]);
    if (child <= 0)
        file_close(&ends[0]);
    if (child < 0 || is_shortage(number))
        return error_set(error, ERROR_UNAVAILABLE, "starting container %s: %s",
                         tree_string(container->plan, "name"), strerror(number));
    container->starts++;
    container->started_at = clock_monotonic();
    container->group = 0;
    log_writer_end_line(container->log);
    if (child == 0) {
        fail_start(container, &failure);
        return 0;
    }
    container->stage = CONTAINER_RUNNING;
    container->group = child;
    evutil_make_socket_nonblocking(ends[0]);
    container->output =
        memory_require(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_output, container));
    event_add(container->output, NULL);
    return 0;
}

void container_reaped(struct container *container, int status)
{
    const char *name = tree_string(container->plan, "name");
    container->stage = CONTAINER_CLEARING;
    if (WIFSIGNALED(status)) {
        container->exit_code = EXIT_SIGNAL_BASE + WTERMSIG(status);
        snprintf(container->ending, sizeof container->ending,
                 "container %s was ended by signal %d (%s)", name, WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    } else {
        container->exit_code = WEXITSTATUS(status);
        snprintf(container->ending, sizeof container->ending, "container %s exited with code %d",
                 name, container->exit_code);
    }
}

void container_terminate(struct container *container, bool force)
{
    if (container->stage != CONTAINER_RUNNING || (container->terminated && !force))
        return;
    container->terminated = true;
    /* The first process has not been reaped, so its number is still its own. It alone is asked to
     * end, as by a kubelet: it may need its children in order to save its work. */
    kill(container->group, force ? SIGKILL : SIGTERM);
    if (force)
        kill(-container->group, SIGKILL);
}

bool container_clear(struct container *container)
{
    struct sweep sweep = {tree_string(container->plan, "marker"), .group = container->group};
    if (!sweep_kill(&sweep))
        return false;
    for (int reads = 0; reads < LAST_READS && container->output && copy_output(container);)
        reads++;
    close_output(container);
    log_writer_flush(container->log);
    return true;
}
