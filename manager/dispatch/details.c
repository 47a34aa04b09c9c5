/* Answers questions about one job. */
#include "common/marks.h"
#include "common/text.h"
#include "manager/dispatch/clusters.h"
#include "manager/dispatch/shapes.h"
#include "manager/dispatch/transition.h"
#include "manager/dispatch/waiting.h"

static int find_origin(struct dispatch *dispatch, const struct resource *resource,
                       const char *namespace, const char *name, struct object *origin,
                       struct error *error)
{
    int found = objects_find(dispatch->objects, resource, namespace, name, origin, error);
    if (found == 0)
        return objects_not_found(resource, name, error);
    return found < 0 ? -1 : 0;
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
        tree_set_string(object, clock_format(instant).text, member);
}

static json_t *describe_attempt(struct dispatch *dispatch, const struct attempt_row *attempt)
{
    const struct cluster *cluster = map_get(dispatch->clusters, attempt->cluster);
    json_t *result = json_pack(
        "{ss sI ss ss ss ss ss sO so}", "id", attempt->id, "number", (json_int_t)attempt->number,
        "cluster", attempt->cluster, "state", attempt_state(&attempt->life), "reason",
        attempt->reason, "message", attempt->message, "notice",
        tree_string(cluster ? cluster->description : NULL, "notice"), "placement",
        attempt->placement, "pods", attempt->pods ? json_incref(attempt->pods) : json_array());
    set_time(result, "placedAt", attempt->life.placed_at);
    set_time(result, "startedAt", attempt->life.started_at);
    set_time(result, "endedAt", attempt->life.ended_at);
    return result;
}

json_t *dispatch_describe_job(struct dispatch *dispatch, const struct resource *resource,
                              const char *namespace, const char *name, struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    if (find_origin(dispatch, resource, namespace, name, &origin, error) < 0)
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
        tree_set(result, scheduler_explain_job(dispatch->scheduler, waiting, clock_now()), "why");
    if (waiting && dispatch->gate) {
        tree_set_string(result, "NotNow", "why", "verdict");
        tree_set_string(result, dispatch->gate, "why", "summary");
    }
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    TREE_EACH_ITEM (id, ids) {
        if (attempt_table_find(dispatch->store, tree_as_string(id), &attempt, error) < 0)
            return NULL;
        json_array_append_new(tree_get(result, "attempts"), describe_attempt(dispatch, &attempt));
    }
    return TAKE(result);
}

json_t *dispatch_forecast(struct dispatch *dispatch, const json_t *job, struct error *error)
{
    json_auto_t *shape = shape_describe(dispatch, job, error);
    return shape ? scheduler_explain_shape(dispatch->scheduler, shape, clock_now()) : NULL;
}

/* Leaves `value` alone if the parameter is absent. */
static int read_count(const struct http_request *request, const char *name, int64_t *value,
                      struct error *error)
{
    const char *text = http_query(request, name);
    if (text && (!text_to_integer(text, value) || *value < 0))
        return error_set(error, ERROR_BAD_REQUEST, "%s must be a whole number, not \"%s\"", name,
                         text);
    return 0;
}

static int choose_attempt(struct dispatch *dispatch, const struct object *origin,
                          const struct http_request *request, struct attempt_row *attempt,
                          struct error *error)
{
    const char *name = object_name(origin->body);
    int64_t number = -1;
    if (read_count(request, "attempt", &number, error) < 0)
        return -1;
    json_auto_t *ids = attempt_table_of_job(dispatch->store, origin->id, error);
    if (!ids)
        return -1;
    if (json_array_size(ids) == 0)
        return error_set(error, ERROR_BAD_REQUEST, "%s has not been placed, so it has no logs",
                         name);
    const char *last = tree_as_string(json_array_get(ids, json_array_size(ids) - 1));
    int found =
        number < 0 ? attempt_table_find(dispatch->store, last, attempt, error)
                   : attempt_table_find_number(dispatch->store, origin->id, number, attempt, error);
    if (found <= 0)
        return found < 0 ? -1
                         : error_set(error, ERROR_NOT_FOUND, "%s has no attempt %lld", name,
                                     (long long)number);
    if (attempt->life.order >= ORDER_REMOVE)
        return error_set(error, ERROR_EXPIRED,
                         "attempt %lld of %s has been removed from cluster %s, with its logs",
                         (long long)attempt->number, name, attempt->cluster);
    return 0;
}

static json_t *make_log_order(const struct attempt_row *attempt, const struct http_request *request,
                              struct error *error)
{
    const char *wanted = http_query(request, "pod");
    const json_t *pod =
        wanted ? tree_find(attempt->pods, "name", wanted) : json_array_get(attempt->pods, 0);
    if (!pod) {
        if (wanted)
            error_set(error, ERROR_NOT_FOUND, "%s has no pod \"%s\"", attempt->name, wanted);
        else
            error_set(error, ERROR_BAD_REQUEST, "%s has no pods on cluster %s", attempt->name,
                      attempt->cluster);
        return NULL;
    }
    json_auto_t *order = transition_order_head(attempt, "log");
    const char *container = http_query(request, "container");
    tree_set_string(order, tree_string(pod, "name"), "pod");
    tree_set_string(order,
                    container ? container
                              : json_string_value(json_array_get(tree_get(pod, "containers"), 0)),
                    "container");
    tree_set(order, json_boolean(http_query_flag(request, "follow")), "follow");
    tree_set(order, json_boolean(http_query_flag(request, "timestamps")), "timestamps");
    const char *const counts[] = {"tailLines", "sinceSeconds"};
    for (size_t index = 0; index < COUNT_OF(counts); index++) {
        int64_t value = -1;
        if (read_count(request, counts[index], &value, error) < 0)
            return NULL;
        tree_set(order, value < 0 ? NULL : json_integer(value), counts[index]);
    }
    return TAKE(order);
}

void dispatch_stream_log(struct dispatch *dispatch, const struct resource *resource,
                         const char *namespace, const char *name, struct http_request *request)
{
    struct error error;
    SCOPED(object_release) struct object origin = {0};
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    json_auto_t *order = NULL;
    if (find_origin(dispatch, resource, namespace, name, &origin, &error) == 0 &&
        choose_attempt(dispatch, &origin, request, &attempt, &error) == 0)
        order = make_log_order(&attempt, request, &error);
    if (order)
        fleet_stream_log(dispatch->fleet, attempt.cluster, order, request);
    else
        http_reply_error(request, &error);
}
