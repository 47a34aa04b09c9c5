/* Puts the parts together. */
#include <stdlib.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "manager/jobs/configuration.h"
#include "manager/jobs/deadlines.h"
#include "manager/jobs/healing.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/manifests.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/placing.h"
#include "manager/jobs/recording.h"
#include "manager/jobs/reviews.h"
#include "manager/jobs/writes.h"

#define DEFAULT_START_TIMEOUT (10 * CLOCK_MINUTE)
#define DEFAULT_FINISH_TIMEOUT (5 * CLOCK_MINUTE)
#define DEFAULT_RECOVERY_TIMEOUT (10 * CLOCK_MINUTE)
#define DEFAULT_GRACE_LIMIT (15 * CLOCK_MINUTE)

static int load_manager_id(struct jobs *jobs, struct error *error)
{
    if (store_get_setting(jobs->store, JOBS_SETTING_MANAGER, &jobs->manager_id, error) < 0)
        return -1;
    if (jobs->manager_id)
        return 0;
    char id[ATTEMPT_ID_SIZE];
    crypto_random_hex(id, sizeof id);
    jobs->manager_id = text_copy(id);
    return store_set_setting(jobs->store, JOBS_SETTING_MANAGER, id, error);
}

static int expire_objects(void *context, int64_t *again, struct error *error)
{
    struct objects *objects = context;
    int result = objects_expire(objects, clock_steady(), error);
    *again = rounds_time_of(objects_next_expiry(objects));
    return result;
}

struct jobs *jobs_create(struct event_base *loop, struct chores *chores, struct store *store,
                         struct objects *objects, const struct jobs_options *options,
                         struct error *error)
{
    struct jobs *jobs = memory_allocate(sizeof *jobs);
    *jobs = (struct jobs){store, objects, scheduler_create(), *options, .clusters = map_create()};
    scheduler_set_fair_sharing(jobs->scheduler, options->fair_sharing);
    jobs->shapes = shapes_create(store, jobs->scheduler);
    jobs->roster = roster_create(store, jobs->scheduler, jobs->shapes, jobs->clusters);
    jobs->attempts = attempt_index_create(store, jobs->scheduler);
    jobs->stream = stream_create(store);
    jobs->rounds = rounds_create(loop, chores, store);
    jobs->loader = loader_create(store, jobs->scheduler, jobs->roster, jobs->attempts);
    jobs->manifests = manifests_create(store, objects, jobs->stream);
    jobs->recording = recording_create(jobs);
    jobs->deadlines = deadlines_create(jobs);
    jobs->healing = healing_create(jobs);
    jobs->reviews = reviews_create(jobs);
    rounds_add(jobs->rounds, (struct duty){DUTY_UPKEEP, expire_objects, objects});
    rounds_add(jobs->rounds, (struct duty){DUTY_PLACING, placing_decide, jobs});

    /* A job from before the start may be running where no stored attempt says so. */
    int64_t newest = 0;
    int found = objects_newest_id(objects, &newest, error);
    scheduler_pause_through(jobs->scheduler, newest);
    if (found < 0 || load_manager_id(jobs, error) < 0 || configuration_load(jobs, error) < 0 ||
        loader_load_all(jobs->loader, error) < 0 || reviews_load(jobs->reviews, error) < 0 ||
        recording_load(jobs->recording, error) < 0) {
        store_abandon(store, error);
        jobs_destroy(jobs);
        return NULL;
    }
    objects_add_hook(objects, writes_hook(jobs));
    objects_add_hook(objects, configuration_hook(jobs));
    rounds_wake(jobs->rounds);
    return jobs;
}

void jobs_destroy(struct jobs *jobs)
{
    if (!jobs)
        return;
    objects_remove_hooks(jobs->objects, jobs);
    store_forget(jobs->store, jobs);
    reviews_destroy(jobs->reviews);
    healing_destroy(jobs->healing);
    deadlines_destroy(jobs->deadlines);
    recording_destroy(jobs->recording);
    manifests_destroy(jobs->manifests);
    loader_destroy(jobs->loader);
    rounds_destroy(jobs->rounds);
    stream_destroy(jobs->stream);
    attempt_index_destroy(jobs->attempts);
    roster_destroy(jobs->roster);
    shapes_destroy(jobs->shapes);
    scheduler_destroy(jobs->scheduler);
    map_destroy(jobs->clusters, NULL);
    free(jobs->manager_id);
    free(jobs->standstill);
    free(jobs);
}

struct store *jobs_store(const struct jobs *jobs)
{
    return jobs->store;
}

struct objects *jobs_objects(const struct jobs *jobs)
{
    return jobs->objects;
}

struct scheduler *jobs_scheduler(const struct jobs *jobs)
{
    return jobs->scheduler;
}

struct attempt_index *jobs_attempts(const struct jobs *jobs)
{
    return jobs->attempts;
}

struct stream *jobs_stream(const struct jobs *jobs)
{
    return jobs->stream;
}

struct rounds *jobs_rounds(const struct jobs *jobs)
{
    return jobs->rounds;
}

const struct jobs_options *jobs_options(const struct jobs *jobs)
{
    return &jobs->options;
}

const char *jobs_manager_id(const struct jobs *jobs)
{
    return jobs->manager_id;
}

void jobs_set_standstill(struct jobs *jobs, const char *reason)
{
    text_replace(&jobs->standstill, reason);
    rounds_wake(jobs->rounds);
}

const char *jobs_standstill(const struct jobs *jobs)
{
    return jobs->standstill;
}

bool jobs_find_state(const struct jobs *jobs, int64_t origin_id, enum job_state *state)
{
    const struct roster_entry *entry = roster_find(jobs->roster, origin_id);
    if (entry)
        *state = entry->state;
    return entry;
}

enum job_state jobs_state(const struct jobs *jobs, const struct object *origin)
{
    enum job_state state = job_state_of(origin->body) == JOB_FAILED ? JOB_FAILED : JOB_SUCCEEDED;
    jobs_find_state(jobs, origin->id, &state);
    return state;
}

bool jobs_has_lost_attempt(const struct jobs *jobs, int64_t origin_id)
{
    const struct roster_entry *entry = roster_find(jobs->roster, origin_id);
    return entry && entry->awaits_cluster;
}

json_t *jobs_explain(struct jobs *jobs, int64_t origin_id)
{
    const struct roster_entry *entry = roster_find(jobs->roster, origin_id);
    if (!entry || !entry->queued)
        return NULL;
    json_t *why = scheduler_explain_job(jobs->scheduler, entry->queued, clock_steady());
    if (jobs->standstill) {
        tree_set_string(why, "NotNow", "verdict");
        tree_set_string(why, jobs->standstill, "summary");
    }
    return why;
}

void jobs_add_cluster(struct jobs *jobs, const struct cluster_facts *facts)
{
    map_put(jobs->clusters, facts->name, (void *)facts);
}

const struct cluster_facts *jobs_cluster(const struct jobs *jobs, const char *name)
{
    static const struct cluster_facts defaults = {.start_timeout = DEFAULT_START_TIMEOUT,
                                                  .finish_timeout = DEFAULT_FINISH_TIMEOUT,
                                                  .recovery_timeout = DEFAULT_RECOVERY_TIMEOUT,
                                                  .grace_limit = DEFAULT_GRACE_LIMIT};
    const struct cluster_facts *facts = map_get(jobs->clusters, name);
    return facts ? facts : &defaults;
}

int jobs_follow_overrides(struct jobs *jobs, struct error *error)
{
    return reviews_request(jobs->reviews, "", REVIEW_NEEDS | REVIEW_GATED, error);
}

int jobs_follow_heard_cluster(struct jobs *jobs, struct error *error)
{
    return reviews_request(jobs->reviews, "", REVIEW_AWAITING, error);
}
