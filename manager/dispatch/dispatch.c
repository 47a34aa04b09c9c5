/* Reads the dispatcher's memory from the store, and runs its rounds of work. */
#include <stdlib.h>

#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/dispatch/attempt_pods.h"
#include "manager/dispatch/job_kinds.h"
#include "manager/dispatch/orphans.h"
#include "manager/dispatch/placement.h"
#include "manager/dispatch/reports.h"
#include "manager/dispatch/restore.h"
#include "manager/dispatch/shapes.h"
#include "manager/dispatch/statuses.h"
#include "manager/dispatch/tail_keeper.h"
#include "manager/dispatch/waiting.h"
#include "manager/dispatch/writes.h"

/* How long older jobs wait after a start for a cluster that may be running one of them. */
#define START_PAUSE (30 * CLOCK_SECOND)
#define STATUS_INTERVAL (CLOCK_SECOND / 5)
#define RECOVERY_DELAY CLOCK_SECOND
/* Shapes are stored, so this goes up whenever the same manifest would be given another one. */
#define SHAPE_RULES "2"
#define SETTING_SHAPE_RULES "shape-rules"

static int load_job(void *context, const struct job_row *job, struct error *error)
{
    if (!shape_use_stored(context, job->shape, error))
        return -1;
    record_enqueue(context, job);
    return 0;
}

static int load_attempts(struct dispatch *dispatch, struct error *error)
{
    json_auto_t *ids = attempt_table_owed(dispatch->store, NULL, error);
    if (!ids)
        return -1;
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    TREE_EACH_ITEM (id, ids) {
        if (attempt_table_find(dispatch->store, tree_as_string(id), &attempt, error) < 0)
            return -1;
        if (!attempt.life.charged)
            continue;
        struct scheduler_attempt *handle = scheduler_attempt_add(
            dispatch->scheduler, attempt.placement, attempt.job_id, attempt.life.placed_at);
        struct charge *charge = charge_add(cluster_get(dispatch, attempt.cluster), attempt.id,
                                           handle, tree_string(attempt.placement, "clusterQueue"));
        charge->doubted = dispatch->restoring;
        json_auto_t *room = attempt_pods_room(attempt.pods, attempt.pod_counts);
        scheduler_attempt_set_pods(dispatch->scheduler, handle, room);
        if (lifecycle_is_ending(&attempt.life))
            scheduler_attempt_set_stopping(dispatch->scheduler, handle);
    }
    return 0;
}

static void unload(struct dispatch *dispatch)
{
    map_destroy(dispatch->shapes, shape_free);
    map_destroy(dispatch->clusters, cluster_free);
    waiting_destroy(dispatch->waiting);
    if (dispatch->scheduler)
        scheduler_destroy(dispatch->scheduler);
}

static int load(struct dispatch *dispatch, struct error *error)
{
    dispatch->loaded = false;
    fleet_disconnect(dispatch->fleet, NULL, "the manager could not store a change");
    unload(dispatch);
    dispatch->scheduler = scheduler_create();
    scheduler_set_fair_sharing(dispatch->scheduler, dispatch->options.fair_sharing);
    dispatch->shapes = map_create();
    dispatch->clusters = map_create();
    dispatch->waiting = waiting_create();
    dispatch->attempts_due = 0;
    dispatch->statuses_due = true;
    scheduler_pause_through(dispatch->scheduler, store_revision(dispatch->store));
    if (job_kinds_load(dispatch, error) < 0 || writes_load_configuration(dispatch, error) < 0 ||
        job_table_scan(dispatch->store, load_job, dispatch, error) < 0 ||
        load_attempts(dispatch, error) < 0)
        return -1;
    dispatch->paused_until = clock_monotonic() + START_PAUSE;
    dispatch->loaded = true;
    return 0;
}

int dispatch_check_loaded(const struct dispatch *dispatch, struct error *error)
{
    if (dispatch->loaded)
        return store_check(dispatch->store, error);
    return error_set(error, ERROR_UNAVAILABLE, "the manager cannot read its database; see its log");
}

static void recover(void *context, const struct error *failure)
{
    struct dispatch *dispatch = context;
    struct error error;
    if (!failure)
        return;
    if (load(dispatch, &error) < 0)
        log_error("%s", error.message);
    dispatch->work_due = false;
    timer_start(dispatch->timer, RECOVERY_DELAY);
}

static int end_pause_if_all_heard(struct dispatch *dispatch, struct error *error)
{
    if (dispatch->paused_until == CLOCK_NEVER)
        return 0;
    if (dispatch->restoring)
        dispatch->paused_until = clock_monotonic() + START_PAUSE;
    MAP_EACH (struct cluster, cluster, dispatch->clusters)
        if ((cluster->awaited || restore_awaits(dispatch, cluster)) &&
            clock_monotonic() < dispatch->paused_until)
            return 0;
    dispatch->paused_until = CLOCK_NEVER;
    scheduler_pause_through(dispatch->scheduler, 0);
    return restore_end(dispatch, error);
}

static int64_t earliest(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

/* `next` is the monotonic time of the next loss check. */
static void schedule_next_round(struct dispatch *dispatch, int64_t next)
{
    next = earliest(next, dispatch->paused_until);
    if (dispatch->statuses_due)
        next = earliest(next, dispatch->statuses_after);
    int64_t dated =
        earliest(dispatch->gate ? CLOCK_NEVER : scheduler_wake_time(dispatch->scheduler),
                 earliest(dispatch->attempts_due, objects_next_expiry(dispatch->objects)));
    timer_start(dispatch->timer, earliest(next - clock_monotonic(), dated - clock_steady()));
}

static int work(struct dispatch *dispatch, struct error *error)
{
    int64_t next = CLOCK_NEVER;
    if (end_pause_if_all_heard(dispatch, error) < 0 ||
        reports_check_deadlines(dispatch, error) < 0 ||
        clusters_check_losses(dispatch, &next, error) < 0 ||
        objects_expire(dispatch->objects, clock_steady(), error) < 0 ||
        orphans_adopt(dispatch, error) < 0)
        return -1;
    int more = dispatch->gate ? 0 : placement_decide(dispatch, error);
    if (more < 0)
        return -1;
    if (dispatch->statuses_due && clock_monotonic() >= dispatch->statuses_after) {
        if (statuses_write(dispatch, error) < 0)
            return -1;
        dispatch->statuses_due = false;
        dispatch->statuses_after = clock_monotonic() + STATUS_INTERVAL;
    }
    dispatch->work_due = more;
    schedule_next_round(dispatch, more ? 0 : next);
    return 0;
}

static void run_round(void *context)
{
    struct dispatch *dispatch = context;
    struct error error;
    if (dispatch_check_loaded(dispatch, &error) < 0 || work(dispatch, &error) < 0)
        store_abandon(dispatch->store, &error);
}

static void join_commit(void *context)
{
    const struct dispatch *dispatch = context;
    if (dispatch->work_due)
        run_round(context);
}

void dispatch_wake(struct dispatch *dispatch)
{
    dispatch->statuses_due = true;
    if (!dispatch->work_due)
        timer_start(dispatch->timer, 0);
    dispatch->work_due = true;
}

void dispatch_set_gate(struct dispatch *dispatch, const char *reason)
{
    text_replace(&dispatch->gate, reason);
    dispatch_wake(dispatch);
}

static int load_manager_id(struct dispatch *dispatch, struct error *error)
{
    if (store_get_setting(dispatch->store, DISPATCH_SETTING_MANAGER, &dispatch->manager_id, error) <
        0)
        return -1;
    if (dispatch->manager_id)
        return 0;
    char id[ATTEMPT_ID_SIZE];
    crypto_random_hex(id, sizeof id);
    dispatch->manager_id = text_copy(id);
    return store_set_setting(dispatch->store, DISPATCH_SETTING_MANAGER, id, error);
}

static bool is_any_shape(const json_t *shape, const void *context)
{
    (void)shape;
    (void)context;
    return true;
}

static int follow_shape_rules(struct dispatch *dispatch, struct error *error)
{
    SCOPED_FREE char *rules = NULL;
    if (store_get_setting(dispatch->store, SETTING_SHAPE_RULES, &rules, error) < 0)
        return -1;
    if (text_equal(rules, SHAPE_RULES))
        return 0;
    if (record_reshape_if(dispatch, is_any_shape, NULL, error) < 0 ||
        store_set_setting(dispatch->store, SETTING_SHAPE_RULES, SHAPE_RULES, error) < 0)
        return -1;
    return store_commit(dispatch->store, error);
}

struct dispatch *dispatch_create(struct event_base *loop, struct store *store,
                                 struct objects *objects, const struct dispatch_options *options,
                                 struct error *error)
{
    struct dispatch *dispatch = memory_allocate(sizeof *dispatch);
    *dispatch = (struct dispatch){.store = store,
                                  .objects = objects,
                                  .fleet = fleet_create(loop, store, reports_listener(dispatch)),
                                  .tail_keeper = tail_keeper_create(loop, dispatch),
                                  .options = *options,
                                  .timer = timer_new(loop, run_round, dispatch)};
    if (load_manager_id(dispatch, error) < 0 || restore_begin(dispatch, error) < 0 ||
        store_commit(store, error) < 0 || load(dispatch, error) < 0 ||
        follow_shape_rules(dispatch, error) < 0) {
        dispatch_destroy(dispatch);
        return NULL;
    }
    objects_set_hook(objects, writes_hook(dispatch));
    store_before_commit(store, join_commit, dispatch);
    store_on_commit(store, recover, dispatch);
    dispatch_wake(dispatch);
    return dispatch;
}

void dispatch_destroy(struct dispatch *dispatch)
{
    if (!dispatch)
        return;
    struct error error;
    store_forget(dispatch->store, dispatch);
    store_commit(dispatch->store, &error);
    objects_set_hook(dispatch->objects, (struct write_hook){0});
    fleet_destroy(dispatch->fleet);
    tail_keeper_destroy(dispatch->tail_keeper);
    unload(dispatch);
    timer_destroy(dispatch->timer);
    free(dispatch->manager_id);
    free(dispatch->gate);
    free(dispatch);
}

struct fleet *dispatch_fleet(struct dispatch *dispatch)
{
    return dispatch->fleet;
}
