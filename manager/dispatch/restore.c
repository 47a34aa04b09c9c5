#include "manager/dispatch/restore.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/store/attempt_table.h"
#include "manager/store/backup.h"

#define UNDER_WAY "under way"
#define ANSWER_TIME (30 * CLOCK_SECOND)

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

static int lift_drain(struct dispatch *dispatch, const struct resource *resource,
                      const json_t *listed, struct error *error)
{
    const char *text =
        "It was draining when the backup was taken; it now admits no job, and stops none";
    SCOPED(object_release) struct object object = {0};
    if (objects_find(dispatch->objects, resource, object_namespace(listed), object_name(listed),
                     &object, error) < 0)
        return -1;
    if (!turn_drain_into_pause(object.body))
        return 0;
    log_warning("%s %s: %s", resource->kind, object_name(listed), text);
    if (dispatch->scheduler)
        scheduler_set_object(dispatch->scheduler, object.body);
    if (objects_put(dispatch->objects, &object, error) < 0)
        return -1;
    return objects_add_event(dispatch->objects, object.body, "Warning", "Restored", text, error);
}

/* A drain may have ended long ago, and would then evict all that was placed afterwards. */
static int lift_drains(struct dispatch *dispatch, struct error *error)
{
    const char *const kinds[] = {"WorkerCluster", "ClusterQueue", "LocalQueue"};
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        const struct resource *resource = resource_by_kind(NULL, kinds[index]);
        json_auto_t *objects = objects_list(dispatch->objects, resource, NULL, error);
        if (!objects)
            return -1;
        TREE_EACH_ITEM (object, objects)
            if (lift_drain(dispatch, resource, object, error) < 0)
                return -1;
    }
    return 0;
}

int restore_begin(struct dispatch *dispatch, struct error *error)
{
    SCOPED_FREE char *stage = NULL;
    if (store_get_setting(dispatch->store, BACKUP_SETTING, &stage, error) < 0)
        return -1;
    dispatch->drains_lifted = dispatch->restoring = !text_is_empty(stage);
    if (!dispatch->restoring)
        return 0;
    log_warning("restored from a backup: its jobs are not placed until every cluster has "
                "connected or been forgotten");
    if (!text_equal(stage, BACKUP_SETTING_FRESH))
        return 0;
    if (attempt_table_mark_created(dispatch->store, error) < 0 || lift_drains(dispatch, error) < 0)
        return -1;
    return store_set_setting(dispatch->store, BACKUP_SETTING, UNDER_WAY, error);
}

static void note_lifted(void *context, const struct error *failure)
{
    struct dispatch *dispatch = context;
    dispatch->drains_lifted = !failure;
}

int restore_note_adoption(struct dispatch *dispatch, struct error *error)
{
    /* An attached cluster's drains are those of today. */
    if (dispatch->drains_lifted || dispatch->options.attached)
        return 0;
    dispatch->drains_lifted = true;
    int result = lift_drains(dispatch, error);
    store_when_durable(dispatch->store, note_lifted, dispatch);
    return result;
}

bool restore_awaits(const struct dispatch *dispatch, const struct cluster *cluster)
{
    if (!dispatch->restoring || clock_monotonic() - cluster->silent_since > ANSWER_TIME)
        return false;
    MAP_EACH (struct charge, charge, cluster->charges)
        if (charge->doubted)
            return true;
    return false;
}

int restore_end(struct dispatch *dispatch, struct error *error)
{
    if (!dispatch->restoring)
        return 0;
    dispatch->restoring = false;
    log_info("every cluster has been heard from, so the restore is complete");
    return store_set_setting(dispatch->store, BACKUP_SETTING, "", error);
}
