#include "worker-agent/process/gpu_probe.h"

#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/file.h"
#include "common/base/timer.h"

/* The shell stays to the end: unlike a program that is stuck in the driver, it can be killed. */
#define SCRIPT                                                                                     \
    "command -v nvidia-smi >/dev/null || exit; "                                                   \
    "nvidia-smi --query-gpu=index,uuid,name,mig.mode.current --format=csv,noheader; "              \
    "nvidia-smi -L; echo"

enum {
    TIMEOUT_MS = 60000,
    LISTING_LIMIT = 1024 * 1024
};

struct gpu_probe {
    struct event_base *loop;
    void (*done)(void *context, const char *listing);
    void *context;
    struct timer *timeout;
    struct event *output; /* NULL unless some process of the last start is left */
    pid_t shell;          /* 0 once it has been reaped */
    struct buffer listing;
};

static void end_shell(struct gpu_probe *probe)
{
    timer_stop(probe->timeout);
    if (probe->shell > 0) {
        kill(-probe->shell, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(probe->shell, NULL, 0));
    }
    probe->shell = 0;
}

static void close_output(struct gpu_probe *probe)
{
    if (!probe->output)
        return;
    int descriptor = event_get_fd(probe->output);
    event_free(TAKE(probe->output));
    close(descriptor);
}

static void on_timeout(void *context)
{
    struct gpu_probe *probe = context;
    end_shell(probe);
    probe->done(probe->context, "it did not finish");
}

static void on_output(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    struct gpu_probe *probe = context;
    char block[4096];
    ssize_t length = TEMP_FAILURE_RETRY(read(descriptor, block, sizeof block));
    if (length > 0 && probe->listing.length < LISTING_LIMIT)
        buffer_append(&probe->listing, block, (size_t)length);
    if (length > 0)
        return;
    bool in_time = probe->shell > 0;
    end_shell(probe);
    close_output(probe);
    if (in_time)
        probe->done(probe->context, probe->listing.length > 0 ? probe->listing.bytes : NULL);
}

static pid_t spawn_shell(int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {"sh", "-c", SCRIPT, NULL};
    pid_t shell;
    int failure = posix_spawn(&shell, "/bin/sh", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? 0 : shell;
}

bool gpu_probe_start(struct gpu_probe *probe)
{
    int ends[2];
    if (probe->output || pipe2(ends, O_CLOEXEC) < 0)
        return false;
    probe->shell = spawn_shell(ends[1]);
    close(ends[1]);
    if (!probe->shell) {
        close(ends[0]);
        return false;
    }
    buffer_truncate(&probe->listing, 0);
    probe->output =
        memory_require(event_new(probe->loop, ends[0], EV_READ | EV_PERSIST, on_output, probe));
    event_add(probe->output, NULL);
    timer_start(probe->timeout, TIMEOUT_MS);
    return true;
}

struct gpu_probe *gpu_probe_create(struct event_base *loop,
                                   void (*done)(void *context, const char *listing), void *context)
{
    struct gpu_probe *probe = memory_allocate(sizeof *probe);
    *probe = (struct gpu_probe){.loop = loop,
                                .done = done,
                                .context = context,
                                .timeout = timer_new(loop, on_timeout, probe)};
    return probe;
}

void gpu_probe_destroy(struct gpu_probe *probe)
{
    if (!probe)
        return;
    end_shell(probe);
    close_output(probe);
    timer_destroy(probe->timeout);
    buffer_release(&probe->listing);
    free(probe);
}
