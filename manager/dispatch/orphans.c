#include "manager/dispatch/orphans.h"

#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/attempt_pods.h"
#include "manager/dispatch/placement.h"
#include "manager/dispatch/reports.h"
#include "manager/dispatch/restore.h"
#include "manager/dispatch/transition.h"

static struct charge *add_orphan(struct dispatch *dispatch, struct cluster *cluster, const char *id)
{
    json_auto_t *placement = json_pack("{ss}", "cluster", cluster->name);
    cluster->orphans++;
    return charge_add(cluster, id, scheduler_attempt_add(dispatch->scheduler, placement, 0, 0), "");
}

void orphans_note(struct dispatch *dispatch, struct cluster *cluster, json_t *report, bool stored)
{
    const char *id = tree_string(report, "id");
    struct charge *charge = map_get(cluster->charges, id);
    bool present = text_equal(tree_string(report, "mirror"), "present");
    if (tree_is_true(report, "quiet") && (stored || !present)) {
        if (charge)
            charge_remove(dispatch, charge);
        return;
    }
    if (!charge) {
        charge = add_orphan(dispatch, cluster, id);
        /* Only a cluster's first word after a start can tell of what a restored manager forgot. */
        charge->adoptable =
            !stored && reports_read_mirror(report) != MIRROR_STOPPED && !cluster->heard &&
            strlen(id) < ATTEMPT_ID_SIZE &&
            text_equal(tree_string(report, "origin", "manager"), dispatch->manager_id);
        dispatch->adoption_due |= charge->adoptable;
    }
    if (!tree_get(report, "origin"))
        tree_set(report, json_incref(tree_get(charge->orphan, "origin")), "origin");
    json_decref(charge->orphan);
    charge->orphan = json_incref(report);
    charge->confirmed = true;
    json_auto_t *room = attempt_pods_room(tree_get(report, "pods"), tree_get(report, "podCounts"));
    scheduler_attempt_set_pods(dispatch->scheduler, charge->handle, room);
    cluster->status_due = true;
}

void orphans_sweep(struct dispatch *dispatch, struct cluster *cluster)
{
    MAP_EACH (struct charge, charge, cluster->charges)
        if (charge->orphan && !charge->confirmed)
            charge_remove(dispatch, charge);
}

/* Loads the unfinished job that the orphan was made from, if there is one. */
static int find_job(struct dispatch *dispatch, const json_t *origin, struct record *record,
                    struct error *error)
{
    const struct resource *resource =
        resource_by_kind(tree_string(origin, "apiVersion"), tree_string(origin, "kind"));
    if (!resource || !resource->adapter)
        return 0;
    if (objects_find(dispatch->objects, resource, tree_string(origin, "namespace"),
                     tree_string(origin, "name"), &record->origin, error) < 0)
        return -1;
    if (!record->origin.body || !text_equal(tree_string(record->origin.body, "metadata", "uid"),
                                            tree_string(origin, "uid")))
        return 0;
    return record_load_job(dispatch, record->origin.id, record, error);
}

/* The job ran after the backup was taken, so a hold that the backup remembers had been lifted. */
static int lift_hold(struct dispatch *dispatch, struct record *record, struct error *error)
{
    if (!record->job.life.hold)
        return 0;
    tree_remove(record->origin.body, "metadata", "annotations", ANNOTATION_HOLD);
    return transition_apply(dispatch, record,
                            &(struct transition){.event = {.type = EVENT_HOLD, .hold = false}},
                            error);
}

static int adopt(struct dispatch *dispatch, struct charge *charge, struct record *record,
                 struct error *error)
{
    json_auto_t *report = json_incref(charge->orphan);
    const char *stamp = tree_string(report, "origin", "placement");
    struct error ignored;
    json_auto_t *body = tree_parse(stamp, strlen(stamp), &ignored);
    if (!json_is_object(body)) {
        json_decref(body);
        body = json_pack("{s[]}", "podSets");
    }
    struct cluster *cluster = charge->cluster;
    tree_set_string(body, cluster->name, "cluster");
    charge_remove(dispatch, charge);

    int64_t number = tree_integer(report, 0, "origin", "number");
    int64_t next = record->job.life.attempts + 1;
    struct placement placement = {
        .id = tree_string(report, "id"),
        .number = number > next && number < INT32_MAX ? number : next,
        .body = body,
        .handle = scheduler_attempt_add(dispatch->scheduler, body, record->job.id, clock_steady()),
        .adopted = true};
    log_info("adopting the copy of %s/%s on cluster %s", object_namespace(record->origin.body),
             object_name(record->origin.body), cluster->name);
    if (lift_hold(dispatch, record, error) < 0 || restore_note_adoption(dispatch, error) < 0 ||
        placement_begin(dispatch, record, &placement, error) < 0)
        return -1;
    if (record->has_attempt)
        return reports_apply(dispatch, record, report, error);
    orphans_note(dispatch, cluster, report, true);
    return 0;
}

static int consider(struct dispatch *dispatch, struct charge *charge, struct error *error)
{
    SCOPED(record_release) struct record record = {0};
    if (find_job(dispatch, tree_get(charge->orphan, "origin"), &record, error) < 0)
        return -1;
    if (record.has_job && job_state_is_waiting(record.job.life.state))
        return adopt(dispatch, charge, &record, error);
    /* A placed job may yet wait again: the backup may remember an attempt that has since gone. And
     * an attached cluster may yet bring the job. */
    charge->adoptable = record.has_job || (dispatch->options.attached && !record.origin.body);
    if (!record.has_job || charge->announced)
        return 0;
    charge->announced = true;
    SCOPED_FREE char *text =
        text_format("Cluster %s has another copy of this job, which the manager had no record of",
                    charge->cluster->name);
    return objects_add_event(dispatch->objects, record.origin.body, "Warning", "OrphanFound", text,
                             error);
}

int orphans_adopt(struct dispatch *dispatch, struct error *error)
{
    if (!dispatch->adoption_due)
        return 0;
    dispatch->adoption_due = false;
    MAP_EACH (struct cluster, cluster, dispatch->clusters)
        if (cluster->orphans > 0)
            MAP_EACH (struct charge, charge, cluster->charges)
                if (charge->adoptable && consider(dispatch, charge, error) < 0)
                    return -1;
    return 0;
}

json_t *orphans_describe(const struct dispatch *dispatch, const struct cluster *cluster,
                         size_t limit)
{
    json_t *list = json_array();
    MAP_EACH (struct charge, charge, cluster->charges) {
        if (!charge->orphan || json_array_size(list) == limit)
            continue;
        const json_t *origin = tree_get(charge->orphan, "origin");
        const char *manager = tree_string(origin, "manager");
        json_array_append_new(
            list, json_pack("{ss ss ss ss ss ss sb}", "attempt", charge->id, "kind",
                            tree_string(origin, "kind"), "namespace",
                            tree_string(origin, "namespace"), "name", tree_string(origin, "name"),
                            "state", tree_string(charge->orphan, "state"), "manager", manager,
                            "foreign", !text_equal(manager, dispatch->manager_id)));
    }
    return list;
}
