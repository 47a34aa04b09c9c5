/* Runs the jobs: feeds writes and reports to the lifecycle and the scheduler, stores what they
 * decide, and gives the orders that follow. */
#pragma once

#include "manager/fleet/fleet.h"
#include "manager/objects/objects.h"

struct dispatch;
struct object;

/* The setting that holds the ID in stamps. One is made up if it is not set. */
#define DISPATCH_SETTING_MANAGER "manager"

struct dispatch_options {
    int64_t keep_mirrors; /* how long a finished mirror and its logs stay on the worker */
    bool fair_sharing;
    bool attached; /* origins live in a cluster, so the dispatcher deletes none */
};

/* Reads the unfinished jobs and attempts, and from then on acts on every write to `objects`. */
struct dispatch *dispatch_create(struct event_base *loop, struct store *store,
                                 struct objects *objects, const struct dispatch_options *options,
                                 struct error *error);
/* Commits what is pending and disconnects the agents. Accepts NULL. */
void dispatch_destroy(struct dispatch *dispatch);

struct fleet *dispatch_fleet(struct dispatch *dispatch);

/* Places and preempts nothing while there is a reason, which waiting jobs show. NULL lifts it. */
void dispatch_set_gate(struct dispatch *dispatch, const char *reason);

/* When a finished origin asks to be deleted, on the steady clock, or CLOCK_NEVER. */
int64_t dispatch_origin_expiry(const struct object *origin);

/* A stored job's state and history, as a new reference:
 *
 *   {"state": "Running", "message": "..", "demand": {..},
 *    "why": {..},                      while Pending; see scheduler_explain_job()
 *    "attempts": [{"id": "..", "number": 1, "cluster": "a", "state": "Running", "reason": "..",
 *                  "message": "..", "placedAt": "RFC 3339", "startedAt": "..", "endedAt": "..",
 *                  "notice": "..", "placement": {..}, "pods": [..]}]}
 *
 * Attempts are oldest first. One's state is Placed, Running, Stopping, Succeeded, Failed or
 * Stopped, and its pods are as in the agent protocol, some with "logKept": true (see
 * kept_logs.h). It has "removed": true once its mirror has been ordered away. */
json_t *dispatch_describe_job(struct dispatch *dispatch, const struct resource *resource,
                              const char *namespace, const char *name, struct error *error);

/* The mirrors on a cluster that no attempt accounts for, as a new array of {"attempt", "kind",
 * "namespace", "name", "state", "manager", "foreign"}. The last says that `manager` is another. */
json_t *dispatch_list_orphans(struct dispatch *dispatch, const char *name);
/* Orders the removal of all or none of {"attempts": [ID..], "manager": ID} from a WorkerCluster.
 * They must be that manager's, or this one's if none is named. The order is sent once. */
int dispatch_remove_orphans(struct dispatch *dispatch, const json_t *cluster_object,
                            const json_t *request, const char *user, struct error *error);

/* See scheduler_check_up(). */
int dispatch_check_up(struct dispatch *dispatch, json_t *findings, struct error *error);

/* What would happen to an admitted job if it were submitted; see scheduler_explain_shape(). */
json_t *dispatch_forecast(struct dispatch *dispatch, const json_t *job, struct error *error);

/* What a job's Pods and Workload follow from, as a new reference: {"job": {..}, "related": [..],
 * "attempt": {..}}. The attempt is its last, if it has any, in the form given above. */
json_t *dispatch_read_job(struct dispatch *dispatch, const struct resource *resource,
                          const char *namespace, const char *name, struct error *error);

struct dispatch_observer {
    void *context;
    /* The result of dispatch_read_job() may be about to change. It must not write. */
    void (*job_will_change)(void *context, const struct resource *resource, const char *namespace,
                            const char *name);
};

/* There is one at most. */
void dispatch_set_observer(struct dispatch *dispatch, struct dispatch_observer observer);
