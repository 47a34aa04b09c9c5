/* One attempt on a simulated cluster: its orders, its mirror's status and its report. */
#pragma once

#include "worker-agent/backend/backend.h"
#include "worker-agent/simulated/node_faults.h"

struct simulated_attempt;

/* What all attempts share. */
struct simulated_host {
    struct event_base *loop;
    int64_t node_count;
    const struct backend_listener *listener; /* is told of each change that no order causes */
    struct node_faults *faults;              /* or NULL */
};

/* With `starts` the order is to run it, which may be refused. Otherwise the attempt is absent. */
struct simulated_attempt *simulated_attempt_create(const struct simulated_host *host,
                                                   const struct order *order, bool starts);
/* Takes a `struct simulated_attempt *`. */
void simulated_attempt_destroy(void *value);

/* The orders `stop` and `remove`. */
void simulated_attempt_stop(struct simulated_attempt *attempt, const struct order *order);
void simulated_attempt_resize(struct simulated_attempt *attempt, const struct order *order);
void simulated_attempt_abandon(struct simulated_attempt *attempt, const struct order *order);
/* The nodes' faults have changed. */
void simulated_attempt_follow_faults(struct simulated_attempt *attempt);

struct attempt_report simulated_attempt_report(const struct simulated_attempt *attempt,
                                               bool with_origin);

/* What one pod's log tells of. The times are dates. */
struct simulated_course {
    bool exists;
    bool is_running;
    bool has_exited; /* by itself */
    int64_t exit_code;
    int64_t started_at;
    int64_t ended_at;
};

struct simulated_course simulated_attempt_course(const struct simulated_attempt *attempt,
                                                 const char *pod);
