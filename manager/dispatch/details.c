/* Answers questions about one job, and about the set-up. */
#include "manager/dispatch/details.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/clusters.h"
#include "manager/dispatch/kept_logs.h"
#include "manager/dispatch/pod_view.h"
#include "manager/dispatch/shapes.h"
#include "manager/dispatch/waiting.h"

int details_find_origin(struct dispatch *dispatch, const struct resource *resource,
                        const char *namespace, const char *name, struct object *origin,
                        struct error *error)
{
    int found = objects_find(dispatch->objects, resource, namespace, name, origin, error);
    if (found == 0)
        return objects_not_found(resource, name, error);
    return found < 0 ? -1 : 0;
}

int details_find_last_attempt(struct dispatch *dispatch, int64_t job_id,
                              struct attempt_row *attempt, struct error *error)
{
    json_auto_t *ids = attempt_table_of_job(dispatch->store, job_id, error);
    if (json_array_size(ids) == 0)
        return ids ? 0 : -1;
    const char *last = tree_as_string(json_array_get(ids, json_array_size(ids) - 1));
    return attempt_table_find(dispatch->store, last, attempt, error);
}

static const char *attempt_state(const struct lifecycle_attempt *life)
{
    if (job_state_is_finished(life->progress) || life->order == ORDER_RUN)
        return job_state_name(life->progress);
    return life->charged ? job_state_name(JOB_STOPPING) : "Stopped";
}

static void set_time(json_t *object, const char *member, int64_t instant)
{
    if (instant != CLOCK_NEVER)
        tree_set_string(object, clock_format(clock_date_of(instant)).text, member);
}

static json_t *describe_attempt(struct dispatch *dispatch, const struct attempt_row *attempt,
                                struct error *error)
{
    json_auto_t *pods = kept_logs_list_pods(dispatch->store, attempt, error);
    if (!pods)
        return NULL;
    const struct cluster *cluster = map_get(dispatch->clusters, attempt->cluster);
    json_t *result = json_pack("{ss sI ss ss ss ss ss sO}", "id", attempt->id, "number",
                               (json_int_t)attempt->number, "cluster", attempt->cluster, "state",
                               attempt_state(&attempt->life), "reason", attempt->reason, "message",
                               attempt->message, "notice",
                               tree_string(cluster ? cluster->description : NULL, "notice"),
                               "placement", attempt->placement);
    pod_view_describe(result, attempt, pods);
    tree_set(result, attempt->life.order >= ORDER_REMOVE ? json_true() : NULL, "removed");
    bool is_cut_off = attempt->life.charged && (!cluster || !cluster->online);
    tree_set(result, is_cut_off ? json_true() : NULL, "disconnected");
    set_time(result, "placedAt", attempt->life.placed_at);
    set_time(result, "startedAt", attempt->life.started_at);
    set_time(result, "endedAt", attempt->life.ended_at);
    return result;
}

json_t *dispatch_describe_job(struct dispatch *dispatch, const struct resource *resource,
                              const char *namespace, const char *name, struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    if (details_find_origin(dispatch, resource, namespace, name, &origin, error) < 0)
        return NULL;
    json_auto_t *ids = attempt_table_of_job(dispatch->store, origin.id, error);
    json_auto_t *shape = ids ? shape_describe(dispatch, origin.body, error) : NULL;
    if (!shape)
        return NULL;
    json_auto_t *result =
        json_pack("{ss ss sO s[]}", "state", job_state_name(job_state_of(origin.body)), "message",
                  tree_string(origin.body, "metadata", "annotations", ANNOTATION_MESSAGE), "demand",
                  shape, "attempts");
    const struct scheduler_job *waiting = waiting_get(dispatch->waiting, origin.id);
    if (waiting)
        tree_set(result, scheduler_explain_job(dispatch->scheduler, waiting, clock_steady()),
                 "why");
    if (waiting && dispatch->gate) {
        tree_set_string(result, "NotNow", "why", "verdict");
        tree_set_string(result, dispatch->gate, "why", "summary");
    }
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    TREE_EACH_ITEM (id, ids) {
        if (attempt_table_find(dispatch->store, tree_as_string(id), &attempt, error) < 0)
            return NULL;
        json_t *described = describe_attempt(dispatch, &attempt, error);
        if (!described)
            return NULL;
        json_array_append_new(tree_get(result, "attempts"), described);
    }
    return TAKE(result);
}

int dispatch_check_up(struct dispatch *dispatch, json_t *findings, struct error *error)
{
    if (dispatch_check_loaded(dispatch, error) < 0)
        return -1;
    scheduler_check_up(dispatch->scheduler, findings);
    return 0;
}

json_t *dispatch_forecast(struct dispatch *dispatch, const json_t *job, struct error *error)
{
    json_auto_t *shape = shape_describe(dispatch, job, error);
    return shape ? scheduler_explain_shape(dispatch->scheduler, shape, clock_steady()) : NULL;
}

json_t *dispatch_read_job(struct dispatch *dispatch, const struct resource *resource,
                          const char *namespace, const char *name, struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    if (details_find_origin(dispatch, resource, namespace, name, &origin, error) < 0)
        return NULL;
    int found = details_find_last_attempt(dispatch, origin.id, &attempt, error);
    json_auto_t *related = found < 0 ? NULL : shape_related_objects(dispatch, origin.body, error);
    json_auto_t *described = related && found ? describe_attempt(dispatch, &attempt, error) : NULL;
    if (!related || (found && !described))
        return NULL;
    return json_pack("{sO sO sO*}", "job", origin.body, "related", related, "attempt", described);
}

void dispatch_set_observer(struct dispatch *dispatch, struct dispatch_observer observer)
{
    dispatch->observer = observer;
}

void dispatch_foretell(struct dispatch *dispatch, const struct resource *resource,
                       const char *namespace, const char *name)
{
    if (dispatch->observer.job_will_change && resource)
        dispatch->observer.job_will_change(dispatch->observer.context, resource, namespace, name);
}
