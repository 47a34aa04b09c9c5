/* Finding what is left of a container. Processes are recognised by what they are now, never by a
 * remembered pid, which may have passed to a stranger. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A process matches if any member that is set describes it. */
struct sweep {
    const char *marker; /* how its POD_MARKER_VARIABLE begins; finds those that left their group */
    pid_t group;        /* a process group in the caller's session */
    pid_t parent;
};

/* Kills each match and its process group. True only if it is certain that none was still alive. */
bool sweep_kill(const struct sweep *sweep);
