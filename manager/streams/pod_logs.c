#include "manager/streams/pod_logs.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/jobs/kept_logs.h"
#include "manager/store/log_tail_table.h"

static int find_attempt(struct jobs *jobs, const struct pod_log_query *query,
                        struct attempt_row *attempt, struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    if (objects_require(jobs_objects(jobs), query->resource, query->namespace, query->name, &origin,
                        error) < 0)
        return -1;
    int found = attempt_table_find_number(jobs_store(jobs), origin.id, -1, attempt, error);
    if (found == 0)
        return error_set(error, ERROR_BAD_REQUEST, "%s has not been placed, so it has no logs",
                         query->name);
    if (found > 0 && query->attempt >= 0)
        found =
            attempt_table_find_number(jobs_store(jobs), origin.id, query->attempt, attempt, error);
    if (found == 0)
        return error_set(error, ERROR_NOT_FOUND, "%s has no attempt %lld", query->name,
                         (long long)query->attempt);
    return found < 0 ? -1 : 0;
}

static int refuse_removed(const struct attempt_row *attempt, const struct pod_status *pod,
                          struct error *error)
{
    if (pod && pod->log_kept)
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

static bool has_tail(const struct pod_status *pod, const struct pod_log_query *query)
{
    return pod && pod->log_kept && !query->previous &&
           (!query->container || text_equal(query->container, kept_logs_container(pod)));
}

int pod_logs_find(struct jobs *jobs, const struct pod_log_query *query,
                  struct pod_log_source *source, struct error *error)
{
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    SCOPED(pod_list_release) struct pod_list pods = {0};
    if (find_attempt(jobs, query, &attempt, error) < 0 ||
        kept_logs_list_pods(jobs_store(jobs), &attempt, &pods, error) < 0)
        return -1;
    const struct pod_status *pod = query->pod ? pod_list_find(&pods, query->pod) : pods.items;
    source->is_on_worker = attempt.life.order < ORDER_REMOVE;
    if (!source->is_on_worker && !has_tail(pod, query))
        return refuse_removed(&attempt, pod, error);
    if (!pod)
        return refuse_pod(&attempt, query->pod, error);

    if (has_tail(pod, query)) {
        SCOPED(buffer_release) struct buffer tail = {0};
        if (log_tail_table_read(jobs_store(jobs), attempt.job_id, attempt.id, pod->name, &tail,
                                error) < 0)
            return -1;
        source->tail = text_copy(buffer_text(&tail));
    }
    const char *main_one = pod->container_count ? pod->containers[0].name : NULL;
    source->address =
        log_address_of(&attempt, pod->name, query->container ? query->container : main_one);
    return 0;
}

void pod_log_source_release(struct pod_log_source *source)
{
    log_address_release(&source->address);
    free(source->tail);
    *source = (struct pod_log_source){0};
}
