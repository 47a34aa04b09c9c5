#include "manager/dispatch/clusters.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/needs.h"
#include "manager/dispatch/origin.h"
#include "manager/dispatch/transition.h"
#include "manager/store/cluster_table.h"
#include "manager/store/token_table.h"

#define DEFAULT_START_TIMEOUT (10 * CLOCK_MINUTE)
#define DEFAULT_FINISH_TIMEOUT (5 * CLOCK_MINUTE)
/* How soon an edit to a loss policy is noticed. */
#define LOSS_CHECK_INTERVAL (5 * CLOCK_SECOND)

struct charge *charge_add(struct cluster *cluster, const char *id, struct scheduler_attempt *handle,
                          const char *cluster_queue)
{
    struct charge *charge = memory_allocate(sizeof *charge);
    *charge = (struct charge){.id = text_copy(id),
                              .cluster = cluster,
                              .handle = handle,
                              .cluster_queue = text_copy(cluster_queue)};
    scheduler_attempt_set_owner(handle, charge);
    map_put(cluster->charges, id, charge);
    return charge;
}

static void charge_free(void *argument)
{
    struct charge *charge = argument;
    json_decref(charge->orphan);
    free(charge->cluster_queue);
    free(charge->id);
    free(charge);
}

void charge_remove(struct dispatch *dispatch, struct charge *charge)
{
    scheduler_attempt_remove(dispatch->scheduler, charge->handle);
    if (charge->orphan) {
        charge->cluster->orphans--;
        charge->cluster->status_due = true;
    }
    map_remove(charge->cluster->charges, charge->id);
    charge_free(charge);
}

struct cluster *cluster_get(struct dispatch *dispatch, const char *name)
{
    struct cluster *cluster = map_get(dispatch->clusters, name);
    if (cluster)
        return cluster;
    cluster = memory_allocate(sizeof *cluster);
    *cluster = (struct cluster){.name = text_copy(name),
                                .charges = map_create(),
                                .start_timeout = DEFAULT_START_TIMEOUT,
                                .finish_timeout = DEFAULT_FINISH_TIMEOUT,
                                .silent_since = clock_monotonic()};
    map_put(dispatch->clusters, name, cluster);
    return cluster;
}

void cluster_free(void *argument)
{
    struct cluster *cluster = argument;
    map_destroy(cluster->charges, charge_free);
    json_decref(cluster->overrides);
    json_decref(cluster->description);
    free(cluster->name);
    free(cluster);
}

static int set_overrides(struct dispatch *dispatch, struct cluster *cluster,
                         const json_t *overrides, struct error *error)
{
    if (tree_equal(overrides, cluster->overrides))
        return 0;
    json_decref(cluster->overrides);
    cluster->overrides = json_deep_copy(overrides);
    return needs_follow_overrides(dispatch, error);
}

int cluster_declare(struct dispatch *dispatch, const json_t *object, struct error *error)
{
    struct cluster *cluster = cluster_get(dispatch, object_name(object));
    if (!clock_parse_duration(tree_string(object, "spec", "startTimeout"), &cluster->start_timeout))
        cluster->start_timeout = DEFAULT_START_TIMEOUT;
    if (!clock_parse_duration(tree_string(object, "spec", "finishTimeout"),
                              &cluster->finish_timeout))
        cluster->finish_timeout = DEFAULT_FINISH_TIMEOUT;
    if (set_overrides(dispatch, cluster, tree_get(object, "spec", "overrides"), error) < 0)
        return -1;
    if (cluster->heard)
        return 0;
    struct cluster_row row = {0};
    int found = cluster_table_find(dispatch->store, cluster->name, &row, error);
    cluster->awaited = found > 0 || dispatch->restoring;
    cluster->last_heard = row.last_heard;
    return found < 0 ? -1 : 0;
}

int cluster_check_removal(struct dispatch *dispatch, const json_t *object, struct error *error)
{
    const struct cluster *cluster = cluster_get(dispatch, object_name(object));
    size_t jobs = map_size(cluster->charges) - cluster->orphans;
    if (jobs == 0 ||
        text_equal(tree_string(object, "metadata", "annotations", ANNOTATION_FORGET), "true"))
        return 0;
    return error_set(
        error, ERROR_CONFLICT,
        "cluster %s still has %zu job%s; run `ferry cluster drain %s` first, or `ferry "
        "cluster forget %s` if it is gone for good",
        cluster->name, jobs, jobs == 1 ? "" : "s", cluster->name, cluster->name);
}

static int write_off(struct dispatch *dispatch, const char *id, const char *why,
                     struct error *error)
{
    struct transition transition = {.event = {.type = EVENT_WRITE_OFF}, .message = why};
    return transition_apply_to_attempt(dispatch, id, &transition, error);
}

int cluster_remove(struct dispatch *dispatch, const char *name, struct error *error)
{
    struct cluster *cluster = cluster_get(dispatch, name);
    fleet_disconnect(dispatch->fleet, name, "it was deleted");
    SCOPED_FREE char *why = text_format("cluster %s was forgotten", name);
    MAP_EACH (struct charge, charge, cluster->charges)
        if (charge->orphan)
            charge_remove(dispatch, charge);
        else if (write_off(dispatch, charge->id, why, error) < 0)
            return -1;
    if (set_overrides(dispatch, cluster, NULL, error) < 0)
        return -1;
    scheduler_sweep_nodes(dispatch->scheduler, name);
    cluster_free(map_remove(dispatch->clusters, name));
    if (cluster_table_delete(dispatch->store, name, error) < 0)
        return -1;
    return token_table_delete(dispatch->store, "agent", name, error);
}

static int set_stale(struct dispatch *dispatch, struct charge *charge, bool stale,
                     struct error *error)
{
    if (charge->stale == stale)
        return 0;
    charge->stale = stale;
    SCOPED(record_release) struct record record = {0};
    if (record_load_attempt(dispatch, charge->id, &record, error) < 0)
        return -1;
    return record.has_job ? origin_publish_staleness(dispatch, &record, stale, error) : 0;
}

int cluster_update_contact(struct dispatch *dispatch, struct cluster *cluster, struct error *error)
{
    bool online = cluster->synced && !*tree_string(cluster->description, "problem");
    dispatch_wake(dispatch);
    /* Going offline again also starts a new generation of nodes, for the next session to confirm.
     */
    if (online != cluster->online || !cluster->synced)
        scheduler_set_online(dispatch->scheduler, cluster->name, online);
    if (online == cluster->online)
        return 0;
    cluster->online = online;
    cluster->silent_since = clock_monotonic();
    cluster->last_heard = clock_now();
    cluster->next_loss_check = 0;
    if (!online)
        return 0;
    cluster->awaited = false;
    MAP_EACH (struct charge, charge, cluster->charges)
        if (set_stale(dispatch, charge, false, error) < 0)
            return -1;
    return 0;
}

static int check_loss(struct dispatch *dispatch, struct cluster *cluster, int64_t now,
                      struct error *error)
{
    cluster->next_loss_check = now + LOSS_CHECK_INTERVAL;
    MAP_EACH (struct charge, charge, cluster->charges) {
        if (charge->orphan)
            continue;
        struct scheduler_loss_policy policy =
            scheduler_loss_policy(dispatch->scheduler, charge->cluster_queue);
        int64_t remaining = policy.lost_after - (now - cluster->silent_since);
        if (remaining > 0) {
            if (remaining < cluster->next_loss_check - now)
                cluster->next_loss_check = now + remaining;
        } else if (policy.requeue) {
            SCOPED_FREE char *why = text_format(
                "cluster %s has been silent since %s; the copy there is stopped when it returns",
                cluster->name, clock_format(cluster->last_heard).text);
            if (write_off(dispatch, charge->id, why, error) < 0)
                return -1;
        } else if (set_stale(dispatch, charge, true, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int clusters_check_losses(struct dispatch *dispatch, int64_t *next, struct error *error)
{
    int64_t now = clock_monotonic();
    MAP_EACH (struct cluster, cluster, dispatch->clusters) {
        if (cluster->online || map_size(cluster->charges) == cluster->orphans)
            continue;
        if (now >= cluster->next_loss_check && check_loss(dispatch, cluster, now, error) < 0)
            return -1;
        if (cluster->next_loss_check < *next)
            *next = cluster->next_loss_check;
    }
    return 0;
}
