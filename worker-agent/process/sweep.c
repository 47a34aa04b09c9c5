#include "worker-agent/process/sweep.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/process_table.h"

struct search {
    const struct sweep *sweep;
    bool found_alive;
};

struct process {
    pid_t parent;
    pid_t group;
    pid_t session;
    bool alive;
};

/* The line is "PID (NAME) STATE PARENT GROUP SESSION ...", and the name may hold anything. */
static bool parse_process(const char *line, struct process *process)
{
    char *next = strrchr(line, ')');
    if (!next || strlen(next) < sizeof ") S 0 0 0")
        return false;
    process->alive = next[2] != 'Z' && next[2] != 'X';
    process->parent = (pid_t)strtol(next + 3, &next, 10);
    process->group = (pid_t)strtol(next, &next, 10);
    process->session = (pid_t)strtol(next, &next, 10);
    return true;
}

static bool matches(const struct sweep *sweep, const struct process *process,
                    const struct buffer *environment)
{
    SCOPED_FREE char *wanted =
        text_format(POD_MARKER_VARIABLE "=%s", sweep->marker ? sweep->marker : "");
    for (size_t at = 0; at < environment->length; at += strlen(environment->bytes + at) + 1)
        if (text_starts_with(environment->bytes + at, wanted))
            return true;
    return (sweep->group && process->group == sweep->group && process->session == getsid(0)) ||
           (sweep->parent && process->parent == sweep->parent);
}

static int kill_if_matching(void *context, pid_t id, struct error *error)
{
    struct search *search = context;
    SCOPED(buffer_release) struct buffer line = {0};
    SCOPED(buffer_release) struct buffer environment = {0};
    if (process_table_read(id, "stat", &line, error) < 0 ||
        (!text_is_empty(search->sweep->marker) &&
         process_table_read(id, "environ", &environment, error) < 0))
        return -1;
    struct process process;
    if (!parse_process(buffer_text(&line), &process) ||
        !matches(search->sweep, &process, &environment))
        return 0;
    bool whole_group = process.group > 1 && process.group != getpgrp();
    kill(whole_group ? -process.group : id, SIGKILL);
    search->found_alive |= process.alive;
    return 0;
}

bool sweep_kill(const struct sweep *sweep)
{
    struct search search = {.sweep = sweep};
    struct error ignored;
    return process_table_each(kill_if_matching, &search, &ignored) == 0 && !search.found_alive;
}
