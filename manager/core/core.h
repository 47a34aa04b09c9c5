/* The job core, put together: all that lies between the stored objects and the agents. */
#pragma once

#include "manager/recovery/orphans.h"
#include "manager/streams/log_relay.h"

/* Each part is private to its own folder. */
struct core {
    struct jobs *jobs;
    struct clusters *clusters;
    struct nodes *nodes;
    struct restore *restore;
    struct orphans *orphans;
    struct views *views;
    struct log_relays *log_relays;
    struct tail_keeper *tail_keeper;
};

/* Reads the unfinished jobs and attempts, and from then on acts on every write to `objects`. */
struct core *core_create(struct event_base *loop, struct chores *chores, struct store *store,
                         struct objects *objects, const struct jobs_options *options,
                         struct error *error);
/* Commits what is pending and disconnects the agents. Accepts NULL. */
void core_destroy(struct core *core);
