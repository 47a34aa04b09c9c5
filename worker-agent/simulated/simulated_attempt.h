/* One attempt on a simulated cluster. Its whole course is known when it starts, so it keeps only
 * what its reports will say, and not its mirror. */
#pragma once

#include "worker-agent/backend/backend.h"

#define SIMULATED_NODE_PREFIX "node-"

struct event_base;
struct simulated_attempt;

/* What all attempts share. */
struct simulated_host {
    struct event_base *loop;
    int64_t node_count;
    const struct backend_listener *listener; /* is told when an attempt succeeds */
};

/* With `starts` the order is to run it, which may be refused. Otherwise the attempt is absent. */
struct simulated_attempt *simulated_attempt_create(const struct simulated_host *host,
                                                   const struct order *order, bool starts);
/* Takes a `struct simulated_attempt *`. */
void simulated_attempt_destroy(void *value);

void simulated_attempt_stop(struct simulated_attempt *attempt);
void simulated_attempt_remove(struct simulated_attempt *attempt);

struct attempt_report simulated_attempt_report(const struct simulated_attempt *attempt,
                                               bool with_origin);
bool simulated_attempt_has_pod(const struct simulated_attempt *attempt, const char *name);

struct simulated_course {
    bool is_running;
    int64_t started_at;
    int64_t succeeded_at; /* 0 unless it has succeeded */
};

struct simulated_course simulated_attempt_course(const struct simulated_attempt *attempt);
