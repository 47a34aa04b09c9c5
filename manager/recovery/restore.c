#include "manager/recovery/restore.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/jobs/recording.h"
#include "manager/store/backup.h"

#define UNDER_WAY "under way"
/* How long older jobs wait after a start for a cluster that may be running one of them. */
#define START_PAUSE (30 * CLOCK_SECOND)
/* How long a cluster that has connected gets to say which of a backup's attempts it still has. */
#define ANSWER_TIME (30 * CLOCK_SECOND)

struct restore {
    struct jobs *jobs;
    struct clusters *clusters;
    bool is_under_way;
    int64_t paused_until; /* monotonic; CLOCK_NEVER once older jobs may be placed */
    bool drains_lifted;
    bool is_lifting; /* in the open transaction */
};

/* Returns whether the object was draining. It still admits nothing afterwards. */
static bool turn_drain_into_pause(json_t *object)
{
    if (tree_is_true(object, "spec", "drain")) {
        tree_remove(object, "spec", "drain");
        tree_set(object, json_true(), "spec", "unschedulable");
        return true;
    }
    if (!text_equal(tree_string(object, "spec", "stopPolicy"), "HoldAndDrain"))
        return false;
    tree_set_string(object, "Hold", "spec", "stopPolicy");
    return true;
}

static int lift_drain(struct objects *objects, struct scheduler *scheduler,
                      const struct resource *resource, json_t *listed, struct error *error)
{
    const char *text =
        "It was draining when the backup was taken; it now admits no job, and stops none";
    if (!turn_drain_into_pause(listed))
        return 0;
    SCOPED(object_release) struct object object = {0};
    if (objects_find(objects, resource, object_namespace(listed), object_name(listed), &object,
                     error) < 0)
        return -1;
    turn_drain_into_pause(object.body);
    log_warning("%s %s: %s", resource->kind, object_name(listed), text);
    if (objects_put(objects, &object, error) < 0)
        return -1;
    if (scheduler)
        scheduler_set_object(scheduler, object.body);
    return objects_add_event(objects, object.body, "Warning", "Restored", text, error);
}

/* A drain may have ended long ago, and would then evict all that was placed afterwards. `scheduler`
 * is NULL if it has yet to read the objects. */
static int lift_drains(struct objects *objects, struct scheduler *scheduler, struct error *error)
{
    const char *const kinds[] = {"WorkerCluster", "ClusterQueue", "LocalQueue"};
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        const struct resource *resource = resource_by_kind(NULL, kinds[index]);
        json_auto_t *listed = objects_list(objects, resource, NULL, error);
        if (!listed)
            return -1;
        TREE_EACH_ITEM (object, listed)
            if (lift_drain(objects, scheduler, resource, object, error) < 0)
                return -1;
    }
    return 0;
}

/* The attached cluster has today's drains, and says where each job may be running. */
static int prepare_for_records(struct store *store, struct error *error)
{
    log_warning("restored from a backup: its jobs and queues give way to the attached cluster's");
    if (attempt_table_doubt_all(store, error) < 0)
        return -1;
    return store_set_setting(store, BACKUP_SETTING, "", error);
}

int restore_prepare(struct store *store, struct objects *objects, struct error *error)
{
    SCOPED_FREE char *stage = NULL;
    if (store_get_setting(store, BACKUP_SETTING, &stage, error) < 0)
        return -1;
    if (text_is_empty(stage))
        return 0;
    int has_records =
        text_equal(stage, BACKUP_SETTING_FRESH) ? recording_has_begun(store, error) : 0;
    if (has_records != 0)
        return has_records < 0 ? -1 : prepare_for_records(store, error);
    log_warning("restored from a backup: its jobs are not placed until every cluster has "
                "connected or been forgotten");
    if (text_equal(stage, BACKUP_SETTING_FRESH) &&
        (attempt_table_doubt_all(store, error) < 0 || lift_drains(objects, NULL, error) < 0 ||
         store_set_setting(store, BACKUP_SETTING, UNDER_WAY, error) < 0))
        return -1;
    return 1;
}

int restore_note_adoption(struct restore *restore, struct error *error)
{
    /* An attached cluster's drains are those of today. */
    if (restore->drains_lifted || jobs_options(restore->jobs)->attached)
        return 0;
    restore->drains_lifted = restore->is_lifting = true;
    return lift_drains(jobs_objects(restore->jobs), jobs_scheduler(restore->jobs), error);
}

static void follow_commit(void *context, const struct error *failure)
{
    struct restore *restore = context;
    if (restore->is_lifting && failure)
        restore->drains_lifted = false;
    restore->is_lifting = false;
}

/* Until a cluster has answered, a backup's attempt that has gone would seem to take room and quota.
 */
static bool is_awaited(const struct restore *restore, const struct cluster *cluster)
{
    /* Records say which of an attached manager's jobs may be running, and where. */
    if (jobs_options(restore->jobs)->attached && !restore->is_under_way)
        return false;
    if (cluster->declared && !cluster->has_been_online &&
        (cluster->connected_before || restore->is_under_way))
        return true;
    return restore->is_under_way && clock_monotonic() - cluster->silent_since <= ANSWER_TIME &&
           attempt_index_count(jobs_attempts(restore->jobs), cluster->facts.name).doubted > 0;
}

static int end_pause_if_all_heard(void *context, int64_t *again, struct error *error)
{
    struct restore *restore = context;
    if (restore->paused_until == CLOCK_NEVER)
        return 0;
    if (restore->is_under_way)
        restore->paused_until = clock_monotonic() + START_PAUSE;
    MAP_EACH (struct cluster, cluster, clusters_all(restore->clusters))
        if (is_awaited(restore, cluster) && clock_monotonic() < restore->paused_until) {
            *again = restore->paused_until;
            return 0;
        }
    restore->paused_until = CLOCK_NEVER;
    scheduler_pause_through(jobs_scheduler(restore->jobs), 0);
    if (!restore->is_under_way)
        return 0;
    restore->is_under_way = false;
    log_info("every cluster has been heard from, so the restore is complete");
    return store_set_setting(jobs_store(restore->jobs), BACKUP_SETTING, "", error);
}

bool restore_is_under_way(const struct restore *restore)
{
    return restore->is_under_way;
}

struct restore *restore_create(struct jobs *jobs, struct clusters *clusters, bool is_from_backup)
{
    struct restore *restore = memory_allocate(sizeof *restore);
    *restore = (struct restore){.jobs = jobs,
                                .clusters = clusters,
                                .is_under_way = is_from_backup,
                                .paused_until = clock_monotonic() + START_PAUSE,
                                .drains_lifted = is_from_backup};
    rounds_add(jobs_rounds(jobs),
               (struct duty){DUTY_BEFORE_PLACING, end_pause_if_all_heard, restore});
    store_on_commit(jobs_store(jobs), follow_commit, restore);
    return restore;
}

void restore_destroy(struct restore *restore)
{
    if (!restore)
        return;
    rounds_remove(jobs_rounds(restore->jobs), restore);
    store_forget(jobs_store(restore->jobs), restore);
    free(restore);
}
