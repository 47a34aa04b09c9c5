#include "manager/dispatch/pod_logs.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/dispatch/details.h"
#include "manager/dispatch/kept_logs.h"
#include "manager/dispatch/transition.h"
#include "manager/store/log_tail_table.h"

static int find_attempt(struct dispatch *dispatch, const struct pod_log_address *address,
                        struct attempt_row *attempt, struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    if (details_find_origin(dispatch, address->resource, address->namespace, address->name, &origin,
                            error) < 0)
        return -1;
    int found = details_find_last_attempt(dispatch, origin.id, attempt, error);
    if (found == 0)
        return error_set(error, ERROR_BAD_REQUEST, "%s has not been placed, so it has no logs",
                         address->name);
    if (found > 0 && address->attempt >= 0)
        found =
            attempt_table_find_number(dispatch->store, origin.id, address->attempt, attempt, error);
    if (found == 0)
        return error_set(error, ERROR_NOT_FOUND, "%s has no attempt %lld", address->name,
                         (long long)address->attempt);
    return found < 0 ? -1 : 0;
}

static int refuse_removed(const struct attempt_row *attempt, const json_t *pod, struct error *error)
{
    if (tree_is_true(pod, "logKept"))
        return error_set(error, ERROR_EXPIRED,
                         "attempt %lld of %s has been removed from cluster %s; of this pod, only "
                         "the last log of the container %s was kept",
                         (long long)attempt->number, attempt->name, attempt->cluster,
                         kept_logs_container(pod));
    return error_set(error, ERROR_EXPIRED,
                     "attempt %lld of %s has been removed from cluster %s, with its logs",
                     (long long)attempt->number, attempt->name, attempt->cluster);
}

static int refuse_pod(const struct attempt_row *attempt, const char *name, struct error *error)
{
    if (name)
        return error_set(error, ERROR_NOT_FOUND, "%s has no pod \"%s\"", attempt->name, name);
    return error_set(error, ERROR_BAD_REQUEST, "%s has no pods on cluster %s", attempt->name,
                     attempt->cluster);
}

static bool has_tail(const json_t *pod, const struct pod_log_address *address)
{
    return tree_is_true(pod, "logKept") && !address->previous &&
           (!address->container || text_equal(address->container, kept_logs_container(pod)));
}

static json_t *make_order(const struct attempt_row *attempt, const json_t *pod,
                          const struct pod_log_address *address)
{
    const char *main_one = json_string_value(json_array_get(tree_get(pod, "containers"), 0));
    json_t *order = transition_order_head(attempt, "log");
    tree_set_string(order, tree_string(pod, "name"), "pod");
    tree_set_string(order, address->container ? address->container : main_one, "container");
    tree_set(order, address->previous ? json_true() : NULL, "previous");
    return order;
}

int pod_logs_find(struct dispatch *dispatch, const struct pod_log_address *address,
                  struct pod_log_source *source, struct error *error)
{
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    if (find_attempt(dispatch, address, &attempt, error) < 0)
        return -1;
    json_auto_t *pods = kept_logs_list_pods(dispatch->store, &attempt, error);
    if (!pods)
        return -1;
    const json_t *pod =
        address->pod ? tree_find(pods, "name", address->pod) : json_array_get(pods, 0);
    bool removed = attempt.life.order >= ORDER_REMOVE;
    if (removed && !has_tail(pod, address))
        return refuse_removed(&attempt, pod, error);
    if (!pod)
        return refuse_pod(&attempt, address->pod, error);

    if (has_tail(pod, address)) {
        SCOPED(buffer_release) struct buffer tail = {0};
        if (log_tail_table_read(dispatch->store, attempt.job_id, attempt.id,
                                tree_string(pod, "name"), &tail, error) < 0)
            return -1;
        source->tail = text_copy(buffer_text(&tail));
    }
    source->cluster = text_copy(attempt.cluster);
    source->order = removed ? NULL : make_order(&attempt, pod, address);
    return 0;
}

void pod_log_source_release(struct pod_log_source *source)
{
    free(source->cluster);
    json_decref(source->order);
    free(source->tail);
    *source = (struct pod_log_source){0};
}
