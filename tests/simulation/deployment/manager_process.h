/* The whole real manager on a real database, as a process that can crash. Only its HTTP server, its
 * certificate and its clock are replaced.
 *
 * From the instant of a crash nothing more is stored and nothing more leaves. The process then
 * unwinds unheard, is destroyed, and starts again after a while. */
#pragma once

#include "tests/simulation/world/request.h"
#include "tests/simulation/world/world.h"

#define MANAGER_PROCESS_HOST "manager"

enum commit_fate {
    COMMIT_SUCCEEDS,
    COMMIT_FAILS,
    COMMIT_CRASH_BEFORE,
    COMMIT_CRASH_AFTER,
    COMMIT_POWER_CUT, /* before its sync has ended */
    COMMIT_FATES
};

struct manager_process_options {
    const char *attach; /* a kubeconfig, or NULL */
    int64_t keep_mirrors;
    enum commit_fate (*decide)(void); /* asked about each commit */
    void (*started)(void);
    void (*crashed)(void);
};

void manager_process_begin(const struct manager_process_options *options);
void manager_process_end(void);
/* Call between steps of the world. It clears up after a crash, and starts the manager when that is
 * due, which may take steps of its own. */
void manager_process_tend(void);

struct event_base *manager_process_loop(void);
/* Sends it with the admin's token. */
void manager_process_request(struct request request);

/* A crash that also loses what has not been synced. */
void manager_process_cut_power(void);

/* The rest are for between steps. */
void manager_process_back_up(void);
/* Each kills the manager. It starts again on the backup, or on an empty folder. */
void manager_process_restore(void);
void manager_process_lose_data(void);
