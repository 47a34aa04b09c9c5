#include "manager/jobs/kept_logs.h"

#include <stdlib.h>

#include "common/base/log_tail.h"
#include "common/base/text.h"
#include "manager/jobs/parts.h"
#include "manager/store/log_tail_table.h"
#include "schema/protocol.h"

bool kept_logs_wants(const struct pod_status *pod)
{
    return pod->node && (pod->phase == POD_FAILED || (pod->waiting && pod->exit_code != 0));
}

const char *kept_logs_container(const struct pod_status *pod)
{
    if (pod->log_container || pod->container)
        return pod->log_container ? pod->log_container : pod->container;
    return pod->container_count ? pod->containers[0].name : "";
}

bool kept_logs_same_pod(const struct pod_status *left, const struct pod_status *right)
{
    return left && right && left->created_at == right->created_at;
}

static void prepare_stream(struct jobs *jobs, const struct order_subject *attempt)
{
    const struct job_change change = {.resource =
                                          resource_by_kind(attempt->api_version, attempt->kind),
                                      .namespace = attempt->namespace,
                                      .name = attempt->name};
    stream_prepare(jobs->stream, &change);
}

int kept_logs_save(struct jobs *jobs, int64_t job_id, const struct order_subject *attempt,
                   const struct pod_status *pod, const char *text, struct error *error)
{
    prepare_stream(jobs, attempt);
    const struct log_tail_row row = {job_id, attempt->id, pod, text};
    if (log_tail_table_save(jobs->store, &row, error) < 0)
        return -1;
    return log_tail_table_prune(jobs->store, job_id, error);
}

/* The pods by name. They stay the list's. */
static struct map *index_by_name(const struct pod_list *pods)
{
    struct map *index = map_create();
    for (size_t position = 0; position < pods->count; position++)
        map_put(index, pods->items[position].name, &pods->items[position]);
    return index;
}

static void release_index(struct map **index)
{
    map_destroy(*index, NULL);
}

/* It stands for the pod if the attempt's own list has lost that. */
static struct pod_status describe_stopped_pod(const struct report_tail *tail)
{
    struct pod_status pod = {.name = text_copy(tail->pod),
                             .pod_set = text_copy(tail->pod_set),
                             .created_at = tail->created_at,
                             .log_container = text_copy(tail->container),
                             .phase = POD_FAILED,
                             .reason = text_copy("Stopped"),
                             .terminating = true};
    pod_status_add_container(&pod, tail->container, false);
    return pod;
}

int kept_logs_take_report(struct jobs *jobs, const struct attempt_row *attempt,
                          const struct attempt_report *report, struct error *error)
{
    if (report->tail_count == 0 || attempt->job_id == 0)
        return 0;
    SCOPED(pod_list_release) struct pod_list stored = {0};
    if (log_tail_table_pods(jobs->store, attempt->job_id, attempt->id, &stored, error) < 0)
        return -1;
    const struct order_subject subject = attempt_order_subject(attempt);
    prepare_stream(jobs, &subject);
    SCOPED(release_index) struct map *by_name = index_by_name(&stored);
    for (size_t index = 0; index < report->tail_count && index < PROTOCOL_TAILS; index++) {
        const struct report_tail *tail = &report->tails[index];
        SCOPED(pod_status_release) struct pod_status pod = describe_stopped_pod(tail);
        /* The tail of a failure is from the container that failed, which says more. A crash loop
         * counts as a failure once its job has failed. */
        const struct pod_status *earlier = map_get(by_name, tail->pod);
        if (kept_logs_same_pod(earlier, &pod) && earlier->log_kept &&
            (earlier->phase == POD_FAILED || report->state == JOB_FAILED))
            continue;
        SCOPED(buffer_release) struct buffer text = {0};
        log_tail_append(&text, LOG_TAIL_BYTES, buffer_text(&tail->text), tail->text.length);
        const struct log_tail_row row = {attempt->job_id, attempt->id, &pod, buffer_text(&text)};
        if (log_tail_table_save(jobs->store, &row, error) < 0)
            return -1;
    }
    return log_tail_table_prune(jobs->store, attempt->job_id, error);
}

/* One that was last seen in a crash loop may have recovered, so it is shown only if its job failed,
 * and then as having failed. */
static bool make_fit_to_show(const struct attempt_row *attempt, struct pod_status *kept)
{
    if (kept->phase != POD_FAILED && attempt->life.progress == JOB_FAILED) {
        kept->phase = POD_FAILED;
        text_replace(&kept->reason, kept->exit_reason);
        free(TAKE(kept->message));
        kept->waiting = false;
    }
    return kept->phase == POD_FAILED && kept->log_kept;
}

/* The pod as it is to be shown, given the one that was stored with its tail, or NULL. */
static struct pod_status join(const struct attempt_row *attempt, const struct pod_status *pod,
                              const struct pod_status *kept)
{
    if (!kept_logs_same_pod(kept, pod))
        return pod_status_copy(pod);
    if (kept->log_container) {
        struct pod_status joined = pod_status_copy(pod);
        joined.log_kept = true;
        text_replace(&joined.log_container, kept->log_container);
        return joined;
    }
    bool is_over =
        pod->phase == POD_FAILED || (!attempt->life.charged && pod->phase != POD_SUCCEEDED);
    return pod_status_copy(is_over ? kept : pod);
}

int kept_logs_list_pods(struct store *store, const struct attempt_row *attempt,
                        struct pod_list *pods, struct error *error)
{
    SCOPED(pod_list_release) struct pod_list stored = {0};
    if (log_tail_table_pods(store, attempt->job_id, attempt->id, &stored, error) < 0)
        return -1;
    SCOPED(release_index) struct map *kept = index_by_name(&stored);
    MAP_EACH (struct pod_status, pod, kept)
        if (!make_fit_to_show(attempt, pod))
            map_remove(kept, pod->name);
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        pod_list_add(pods, join(attempt, pod, map_remove(kept, pod->name)));
    }
    MAP_EACH (struct pod_status, pod, kept)
        pod_list_add(pods, pod_status_copy(pod));
    return 0;
}
