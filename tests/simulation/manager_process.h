/* The real store, write path and dispatcher on a real database, as a process that can crash.
 *
 * From the instant of a crash nothing more is stored and nothing more leaves. The process then
 * unwinds unheard, is destroyed, and starts again after a while. */
#pragma once

#include "manager/dispatch/dispatch.h"
#include "tests/simulation/world.h"

enum commit_fate {
    COMMIT_SUCCEEDS,
    COMMIT_FAILS,
    COMMIT_CRASH_BEFORE,
    COMMIT_CRASH_AFTER,
    COMMIT_FATES
};

/* The database is in the working directory. `decide` is asked about each commit. */
void manager_process_begin(enum commit_fate (*decide)(void));
void manager_process_end(void);
/* Call between steps of the world, to clear up after a crash. */
void manager_process_reap(void);

bool manager_process_is_alive(void);
struct event_base *manager_process_loop(void);

/* The rest need a live manager. Objects are in the namespace "default" if their kind has one, and
 * a returned one is a new reference. */
void manager_process_serve(const char *cluster, struct http_request *request);
json_t *manager_process_get(const char *kind, const char *name);
json_t *manager_process_write(enum write_verb verb, const char *kind, const char *name,
                              json_t *object, struct error *error);
void manager_process_when_durable(store_callback *callback, void *context);
