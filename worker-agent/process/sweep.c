#include "worker-agent/process/sweep.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/state_file.h"

enum {
    PROC_FILE_LIMIT = 8 * 1024 * 1024
};

struct process {
    pid_t id;
    pid_t parent;
    pid_t group;
    pid_t session;
    bool alive;
};

static bool read_proc(pid_t id, const char *name, struct buffer *contents)
{
    SCOPED_FREE char *path = text_format("/proc/%d/%s", id, name);
    struct error ignored;
    return file_read(path, PROC_FILE_LIMIT, contents, &ignored) == 0;
}

/* The line is "PID (NAME) STATE PARENT GROUP SESSION ...", and the name may hold anything. */
static bool read_process(pid_t id, struct process *process)
{
    SCOPED(buffer_release) struct buffer line = {0};
    char *next = read_proc(id, "stat", &line) ? strrchr(line.bytes, ')') : NULL;
    if (!next || strlen(next) < sizeof ") S 0 0 0")
        return false;
    process->id = id;
    process->alive = next[2] != 'Z' && next[2] != 'X';
    process->parent = (pid_t)strtol(next + 3, &next, 10);
    process->group = (pid_t)strtol(next, &next, 10);
    process->session = (pid_t)strtol(next, &next, 10);
    return true;
}

static bool has_marker(pid_t id, const char *marker)
{
    SCOPED(buffer_release) struct buffer environment = {0};
    if (!read_proc(id, "environ", &environment))
        return false;
    SCOPED_FREE char *wanted = text_format(POD_MARKER_VARIABLE "=%s", marker);
    for (size_t at = 0; at < environment.length; at += strlen(environment.bytes + at) + 1)
        if (text_starts_with(environment.bytes + at, wanted))
            return true;
    return false;
}

static bool matches(const struct sweep *sweep, const struct process *process)
{
    return (sweep->group && process->group == sweep->group && process->session == getsid(0)) ||
           (sweep->parent && process->parent == sweep->parent) ||
           (!text_is_empty(sweep->marker) && has_marker(process->id, sweep->marker));
}

size_t sweep_signal(const struct sweep *sweep, int signal)
{
    struct error ignored;
    json_auto_t *names = state_file_list("/proc", &ignored);
    size_t alive = 0;
    TREE_EACH_ITEM (name, names) {
        int64_t id;
        struct process process;
        if (!text_to_integer(tree_as_string(name), &id) || id == getpid() ||
            !read_process((pid_t)id, &process) || !matches(sweep, &process))
            continue;
        bool whole_group = process.group > 1 && process.group != getpgrp();
        kill(whole_group ? -process.group : process.id, signal);
        alive += process.alive ? 1 : 0;
    }
    return alive;
}
