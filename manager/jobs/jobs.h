/* The jobs: it feeds writes, reports and time to the lifecycle and the scheduler, stores what they
 * decide, and tells of it on the stream.
 *
 * A function here or in this folder's other public headers that changes something does so in the
 * open transaction. If it fails, the caller must store_abandon() that. */
#pragma once

#include "common/base/chores.h"
#include "manager/jobs/attempt_index.h"
#include "manager/jobs/rounds.h"
#include "manager/jobs/stream.h"
#include "manager/scheduler/scheduler.h"

struct jobs;

/* The setting that holds the ID in stamps. One is made up if it is not set. */
#define JOBS_SETTING_MANAGER "manager"

struct jobs_options {
    int64_t keep_mirrors; /* how long a finished mirror and its logs stay on the worker */
    bool fair_sharing;
    bool attached; /* origins live in a cluster, so the manager deletes and edits none */
};

/* Reads the configuration, the unfinished jobs and their attempts, and from then on acts on every
 * write to `objects`. It places nothing until
 * control returns to the event loop. */
struct jobs *jobs_create(struct event_base *loop, struct chores *chores, struct store *store,
                         struct objects *objects, const struct jobs_options *options,
                         struct error *error);
/* Nothing may be pending in the store. Accepts NULL. */
void jobs_destroy(struct jobs *jobs);

struct store *jobs_store(const struct jobs *jobs);
struct objects *jobs_objects(const struct jobs *jobs);
struct scheduler *jobs_scheduler(const struct jobs *jobs);
struct attempt_index *jobs_attempts(const struct jobs *jobs);
struct stream *jobs_stream(const struct jobs *jobs);
struct rounds *jobs_rounds(const struct jobs *jobs);
const struct jobs_options *jobs_options(const struct jobs *jobs);
const char *jobs_manager_id(const struct jobs *jobs);

/* Places and preempts nothing while there is a reason, which waiting jobs show. NULL lifts it. */
void jobs_set_standstill(struct jobs *jobs, const char *reason);
const char *jobs_standstill(const struct jobs *jobs);

/* Whether the origin has a job that has not finished, and if so its state. */
bool jobs_find_state(const struct jobs *jobs, int64_t origin_id, enum job_state *state);
/* The same for a stored origin, which alone remembers how a finished job ended. */
enum job_state jobs_state(const struct jobs *jobs, const struct object *origin);
/* True if an attached cluster showed the job as placed when it was imported, and it has been
 * neither adopted, placed nor held since. */
bool jobs_has_lost_attempt(const struct jobs *jobs, int64_t origin_id);
/* Why its job waits; see scheduler_explain_job(). A new reference, or NULL unless it is Pending. */
json_t *jobs_explain(struct jobs *jobs, int64_t origin_id);

/* The facts are borrowed for as long as jobs are used. */
void jobs_add_cluster(struct jobs *jobs, const struct cluster_facts *facts);
/* Those of a cluster that is not known are the defaults, with no name. */
const struct cluster_facts *jobs_cluster(const struct jobs *jobs, const char *name);
/* Call these when a cluster's overrides have changed, and when it has been heard. */
int jobs_follow_overrides(struct jobs *jobs, struct error *error);
int jobs_follow_heard_cluster(struct jobs *jobs, struct error *error);
