/* The whole real manager on a real database, as one process or as several replicas, which are known
 * by their index. Each has a folder of its own, and all are behind one balancer. Only the HTTP
 * server, the certificate and the clocks are replaced.
 *
 * From the instant of a crash nothing more is stored and nothing more leaves. The process then
 * unwinds unheard, is destroyed, and starts again after a while. */
#pragma once

#include "tests/simulation/world/request.h"
#include "tests/simulation/world/world.h"

#define MANAGER_PROCESS_BALANCER "manager"

enum {
    MANAGER_PROCESS_MOST = 3,
    MANAGER_PROCESS_ANY = -1 /* whichever the balancer chooses */
};

enum commit_fate {
    COMMIT_SUCCEEDS,
    COMMIT_FAILS,
    COMMIT_CRASH_BEFORE,
    COMMIT_CRASH_AFTER,
    COMMIT_POWER_CUT, /* before its sync has ended */
    COMMIT_FATES
};

struct manager_process_options {
    int count;          /* with more than one, each has a replica URL */
    const char *attach; /* a kubeconfig, or NULL */
    int64_t keep_mirrors;
    bool resumes_watches;                  /* a new term takes every kind of job for a large one */
    enum commit_fate (*decide)(int index); /* asked about each commit */
    void (*started)(int index);
    void (*stopped)(int index); /* in whatever way */
};

void manager_process_begin(const struct manager_process_options *options);
void manager_process_end(void);
/* Call between steps of the world. It clears up after crashes, and makes the starts that are due.
 */
void manager_process_tend(void);

int manager_process_count(void);
struct event_base *manager_process_loop(int index);
const char *manager_process_host(int index);
/* -1 if the process is no manager. */
int manager_process_of(const struct event_base *process);
/* True from the end of its start until it crashes or is told to stop. */
bool manager_process_is_up(int index);
/* Sends it with the admin's token. */
void manager_process_request(int index, struct request request);

/* For this long, the balancer leads the client to this replica alone. */
void manager_process_pin(const struct event_base *client, int index, int64_t duration);

void manager_process_crash(int index);
/* A crash that also loses what has not been synced. */
void manager_process_cut_power(int index);
/* A crash after which it starts on an empty folder. */
void manager_process_wipe(int index);
/* Has it stop cleanly, as SIGTERM does. */
void manager_process_terminate(int index);
/* It does not start again for this long. */
void manager_process_keep_down(int index, int64_t duration);

/* These two are for a single manager, and between steps. The second kills it, and it starts again
 * on the backup. */
void manager_process_back_up(void);
void manager_process_restore(void);
