/* Finding what is left of a container. Processes are recognised by what they are now, never by a
 * remembered pid, which may have passed to a stranger. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* A process matches if any member that is set describes it. */
struct sweep {
    const char *marker; /* how its POD_MARKER_VARIABLE begins; finds those that left their group */
    pid_t group;        /* a process group in the caller's session */
    pid_t parent;
};

/* Sends a signal, or with 0 none, to each match and its process group. Returns how many matches
 * were still alive. */
size_t sweep_signal(const struct sweep *sweep, int signal);
