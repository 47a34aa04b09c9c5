#include "manager/dispatch/reports.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "common/model/pod_counts.h"
#include "manager/dispatch/attempt_pods.h"
#include "manager/dispatch/carry_over.h"
#include "manager/dispatch/clusters.h"
#include "manager/dispatch/kept_logs.h"
#include "manager/dispatch/orphans.h"
#include "manager/dispatch/start_check.h"
#include "manager/dispatch/tail_keeper.h"
#include "manager/dispatch/transition.h"

enum {
    DEADLINE_BATCH = 256
};
#define DOUBT_RECHECK (5 * CLOCK_SECOND)

static enum job_state parse_progress(const char *name)
{
    enum job_state state = JOB_PLACED;
    job_state_parse(name, &state);
    return state == JOB_RUNNING || job_state_is_finished(state) ? state : JOB_PLACED;
}

enum mirror_state reports_read_mirror(const json_t *report)
{
    const char *name = tree_string(report, "mirror");
    bool finished = job_state_is_finished(parse_progress(tree_string(report, "state")));
    if (text_equal(name, "present"))
        return tree_is_true(report, "quiet") && !finished ? MIRROR_STOPPED : MIRROR_PRESENT;
    if (text_equal(name, "absent"))
        return MIRROR_ABSENT;
    return text_equal(name, "refused") ? MIRROR_REFUSED : MIRROR_UNKNOWN;
}

/* A report that is too large to list its pods may hide such a pod. */
static bool has_working_pod(const struct attempt_row *attempt, const json_t *report)
{
    const struct adapter *adapter = adapter_find(attempt->api_version, attempt->kind);
    TREE_EACH_ITEM (pod, tree_get(report, "pods"))
        if (pod_counts_is_under_way(pod) &&
            (!adapter || adapter_pod_set_ends(adapter, tree_string(pod, "podSet"))))
            return true;
    return !tree_get(report, "pods");
}

static int64_t finish_timeout(struct dispatch *dispatch, const struct attempt_row *attempt,
                              const json_t *report)
{
    const struct cluster *cluster = map_get(dispatch->clusters, attempt->cluster);
    return cluster && has_working_pod(attempt, report) ? cluster->finish_timeout : 0;
}

/* The fault may lie in the cluster's overrides, and one slip there must not fail every job. */
static bool is_invalid_itself(const struct attempt_row *attempt, const json_t *report)
{
    return tree_is_true(report, "permanent") &&
           json_array_size(tree_get(attempt->placement, "overrides")) == 0;
}

/* Replaces `*slot` with the report's member, if it has one of that type. */
static void take_member(json_t **slot, const json_t *report, const char *member, json_type type)
{
    json_t *value = tree_get(report, member);
    if (!value || json_typeof(value) != type)
        return;
    json_decref(*slot);
    *slot = json_incref(value);
}

/* Returns whether the attempt is known only from a backup. If it has gone, the job may have
 * finished and been cleaned up, so it is held until it turns up elsewhere or someone resumes it. */
static bool settle_doubt(const struct dispatch *dispatch, struct record *record,
                         struct charge *charge, enum mirror_state mirror)
{
    if (mirror == MIRROR_PRESENT)
        charge->doubted = false;
    if (charge->doubted && (mirror == MIRROR_ABSENT || mirror == MIRROR_STOPPED) &&
        record->has_job && record->attempt.life.order == ORDER_RUN && !dispatch->options.attached) {
        record->job.life.hold = true;
        tree_set_string(record->origin.body, "true", "metadata", "annotations", ANNOTATION_HOLD);
    }
    return charge->doubted;
}

int reports_apply(struct dispatch *dispatch, struct record *record, const json_t *report,
                  struct error *error)
{
    struct attempt_row *attempt = &record->attempt;
    enum mirror_state mirror = reports_read_mirror(report);
    json_auto_t *awaited = start_check_awaited(attempt);
    attempt_pods_take(attempt, report);
    if (tail_keeper_note(dispatch->tail_keeper, attempt, report, error) < 0)
        return -1;
    bool doubted = false;
    if (attempt->life.charged) {
        if (kept_logs_take_report(dispatch->store, attempt, report, error) < 0 ||
            carry_over_note(dispatch, record, report, error) < 0)
            return -1;
        take_member(&attempt->status, report, "status", JSON_OBJECT);
        struct charge *charge =
            map_get(cluster_get(dispatch, attempt->cluster)->charges, attempt->id);
        doubted = settle_doubt(dispatch, record, charge, mirror);
        json_auto_t *room = attempt_pods_room(attempt->pods, attempt->pod_counts);
        scheduler_attempt_set_pods(dispatch->scheduler, charge->handle, room);
    }
    struct transition transition = {
        .event = {.type = EVENT_REPORT,
                  .report = {.mirror = mirror,
                             .progress = parse_progress(tree_string(report, "state")),
                             .quiet = tree_is_true(report, "quiet"),
                             .bound = start_check_is_bound(attempt, false),
                             .waits_anew = start_check_is_new_wait(attempt, awaited),
                             .permanent = is_invalid_itself(attempt, report),
                             .disturbed = tree_is_true(report, "disturbed"),
                             .lost = tree_is_true(report, "lost"),
                             .doubted = doubted,
                             .keep = dispatch->options.keep_mirrors,
                             .finish_timeout = finish_timeout(dispatch, attempt, report)}},
        .denied = tree_is_true(report, "denied"),
        .reason = tree_string(report, "reason"),
        .message = tree_string(report, "message")};
    if (transition_apply(dispatch, record, &transition, error) < 0)
        return -1;
    kept_logs_acknowledge(dispatch, attempt, report);
    return 0;
}

static int take_attempt(struct dispatch *dispatch, struct cluster *cluster, json_t *report,
                        struct error *error)
{
    const char *id = tree_string(report, "id");
    if (!*id)
        return 0;
    SCOPED(record_release) struct record record = {0};
    if (record_load_attempt(dispatch, id, &record, error) < 0)
        return -1;
    bool known = record.has_attempt && text_equal(record.attempt.cluster, cluster->name);
    if (known && reports_apply(dispatch, &record, report, error) < 0)
        return -1;
    if (!known || !record.attempt.life.charged)
        orphans_note(dispatch, cluster, report, record.has_attempt);
    return 0;
}

static int take_report(struct dispatch *dispatch, struct cluster *cluster, const json_t *report,
                       struct error *error)
{
    if (json_is_object(tree_get(report, "cluster"))) {
        take_member(&cluster->description, report, "cluster", JSON_OBJECT);
        scheduler_describe_cluster(dispatch->scheduler, cluster->name, cluster->description);
        if (cluster->synced && cluster_update_contact(dispatch, cluster, error) < 0)
            return -1;
    }
    TREE_EACH_ITEM (node, tree_get(report, "nodes"))
        if (*tree_string(node, "name"))
            scheduler_set_node(dispatch->scheduler, cluster->name, node);
    TREE_EACH_ITEM (name, tree_get(report, "removedNodes"))
        scheduler_remove_node(dispatch->scheduler, cluster->name, tree_as_string(name));
    TREE_EACH_ITEM (attempt, tree_get(report, "attempts"))
        if (take_attempt(dispatch, cluster, attempt, error) < 0)
            return -1;
    return 0;
}

static int abandon(struct dispatch *dispatch, const struct error *error)
{
    store_abandon(dispatch->store, error);
    return -1;
}

static int on_report(void *context, const char *name, const json_t *report, struct error *error)
{
    struct dispatch *dispatch = context;
    if (dispatch_check_loaded(dispatch, error) < 0)
        return -1;
    if (json_object_size(report) == 0)
        return 0;
    dispatch_wake(dispatch);
    return take_report(dispatch, cluster_get(dispatch, name), report, error) < 0
               ? abandon(dispatch, error)
               : 0;
}

static int send_standing_orders(struct dispatch *dispatch, const char *cluster, struct error *error)
{
    json_auto_t *ids = attempt_table_owed(dispatch->store, cluster, error);
    if (!ids)
        return -1;
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    TREE_EACH_ITEM (id, ids)
        if (attempt_table_find(dispatch->store, tree_as_string(id), &attempt, error) < 0 ||
            transition_send_order(dispatch, &attempt, NULL, error) < 0)
            return -1;
    return 0;
}

static int on_synced(void *context, const char *name, struct error *error)
{
    struct dispatch *dispatch = context;
    struct cluster *cluster = cluster_get(dispatch, name);
    cluster->synced = cluster->heard = true;
    scheduler_sweep_nodes(dispatch->scheduler, name);
    orphans_sweep(dispatch, cluster);
    if (record_reshape(dispatch, "awaits", name, error) < 0 ||
        send_standing_orders(dispatch, name, error) < 0 ||
        cluster_update_contact(dispatch, cluster, error) < 0)
        return abandon(dispatch, error);
    return 0;
}

static void on_disconnected(void *context, const char *name)
{
    struct dispatch *dispatch = context;
    struct cluster *cluster = cluster_get(dispatch, name);
    cluster->synced = false;
    MAP_EACH (struct charge, charge, cluster->charges)
        charge->confirmed = false;
    struct error error;
    if (cluster_update_contact(dispatch, cluster, &error) < 0)
        abandon(dispatch, &error);
}

struct fleet_listener reports_listener(struct dispatch *dispatch)
{
    return (struct fleet_listener){dispatch, on_report, on_synced, on_disconnected};
}

static int check_deadline(struct dispatch *dispatch, const char *id, struct error *error)
{
    SCOPED(record_release) struct record record = {0};
    if (record_load_attempt(dispatch, id, &record, error) < 0)
        return -1;
    /* With the cluster out of touch, the pods may well have been bound. */
    const struct cluster *cluster = map_get(dispatch->clusters, record.attempt.cluster);
    struct transition transition = {.event.type = EVENT_TIMER};
    const struct charge *charge = cluster ? map_get(cluster->charges, id) : NULL;
    bool doubted = charge && charge->doubted;
    bool is_in_touch = cluster && cluster->online && !doubted;
    SCOPED_FREE char *trouble = is_in_touch ? start_check_explain(&record.attempt) : NULL;
    transition.message = trouble;
    transition.event.start = trouble ? START_STUCK
                             : is_in_touch && start_check_is_settled(&record.attempt)
                                 ? START_SETTLED
                                 : START_UNCLEAR;
    /* The attempt may have ended long before its deadline, and a later one be running. */
    if (doubted && record.attempt.life.end_deadline < clock_steady() + DOUBT_RECHECK)
        record.attempt.life.end_deadline = clock_steady() + DOUBT_RECHECK;
    return transition_apply(dispatch, &record, &transition, error);
}

int reports_check_deadlines(struct dispatch *dispatch, struct error *error)
{
    int64_t now = clock_steady();
    if (now < dispatch->attempts_due)
        return 0;
    json_auto_t *ids = attempt_table_due(dispatch->store, now, DEADLINE_BATCH, error);
    if (!ids)
        return -1;
    TREE_EACH_ITEM (id, ids)
        if (check_deadline(dispatch, tree_as_string(id), error) < 0)
            return -1;
    return attempt_table_first_due(dispatch->store, &dispatch->attempts_due, error);
}
