/* What the dispatcher holds in memory. All of it can be read again from the store and the agents,
 * which is what happens at a start and after a failed commit. */
#pragma once

#include "common/base/map.h"
#include "manager/dispatch/dispatch.h"
#include "manager/objects/owner.h"
#include "manager/scheduler/scheduler.h"
#include "manager/store/job_table.h"

struct dispatch {
    struct store *store;
    struct objects *objects;
    struct fleet *fleet;
    struct tail_keeper *tail_keeper;
    struct dispatch_observer observer;
    struct dispatch_options options;
    char *manager_id;
    char *gate; /* see dispatch_set_gate() */

    struct scheduler *scheduler;
    struct map *shapes;                 /* struct shape, by digest */
    struct waiting *waiting;            /* the Pending jobs */
    struct map *clusters;               /* struct cluster, by name */
    char last_shape[SHAPE_DIGEST_SIZE]; /* the digest that was last looked for */
    bool loaded;

    struct timer *timer;
    bool work_due;
    int64_t attempts_due;   /* no attempt's timer is before this */
    int64_t statuses_after; /* monotonic; statuses are not written more often than this allows */
    bool statuses_due;
    int64_t paused_until; /* monotonic; CLOCK_NEVER once older jobs may be placed */
    bool adoption_due;
    bool drains_lifted;
    bool restoring; /* see restore.h */
};

/* Asks for a round of work, which shares the open transaction if there is one. */
void dispatch_wake(struct dispatch *dispatch);

/* Tells the observer that a job, its attempts or its kept logs are about to be written. A NULL
 * `resource` is a kind that is no longer served. */
void dispatch_foretell(struct dispatch *dispatch, const struct resource *resource,
                       const char *namespace, const char *name);

/* Fails from a failed write until memory has been read back, since the two may disagree. */
int dispatch_check_loaded(const struct dispatch *dispatch, struct error *error);
