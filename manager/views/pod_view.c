#include "manager/views/pod_view.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/jobs/attempt_pods.h"
#include "manager/jobs/start_check.h"

const char *pod_view_state(const struct pod_status *pod)
{
    if (!pod_status_is_live(pod))
        return pod->terminating && !pod->disrupted ? "Stopped" : pod_phase_name(pod->phase);
    if (pod->terminating)
        return "Terminating";
    return pod->node_problem ? pod->node_problem : pod_phase_name(pod->phase);
}

static void correct_pod(const struct lifecycle_attempt *life, struct pod_status *pod)
{
    if (pod_status_is_live(pod) && pod->phase != POD_UNKNOWN) {
        /* An attempt on a lost cluster is given up with no word from its pods. */
        bool is_written_off = life->cause == CAUSE_CLUSTER_LOST || life->order == ORDER_REMOVE;
        if (life->charged && life->order != ORDER_RUN && !lifecycle_was_stopped_too_late(life)) {
            pod->terminating = true;
        } else if (!life->charged && is_written_off) {
            pod->phase = POD_UNKNOWN;
            pod->terminating = false;
        } else if (!life->charged) {
            attempt_pods_mark_ended(pod);
            pod->gone = true;
        }
    }
    if (!pod_status_is_live(pod) && !pod->seen_at && life->ended_at != CLOCK_NEVER)
        pod->seen_at = clock_date_of(life->ended_at);
}

void pod_view_correct(const struct lifecycle_attempt *life, struct pod_list *pods)
{
    for (size_t index = 0; index < pods->count; index++)
        correct_pod(life, &pods->items[index]);
}

static bool has_started_since(const struct pod_status *pod, int64_t instant)
{
    bool has_started = false;
    for (size_t index = 0; index < pod->container_count; index++) {
        const struct container_status *container = &pod->containers[index];
        if (container->unready)
            return false;
        has_started |= container->run && container->run->started_at > instant;
    }
    return has_started && pod->phase != POD_PENDING;
}

/* Kubernetes never takes a warning back, so this is as far as the pods tell. */
static bool is_resolved(const struct attempt_row *attempt, const struct worker_warning *warning,
                        const struct pod_list *pods)
{
    if (!text_equal(warning->kind, "Pod"))
        return text_starts_with(warning->reason, "FailedCreate") &&
               start_check_is_bound(attempt, true);
    const struct pod_status *pod = pod_list_find(pods, warning->name);
    if (!pod)
        return !attempt->pods_omitted;
    if (text_equal(warning->reason, "FailedScheduling"))
        return pod->node;
    return text_equal(pod_view_state(pod), "Succeeded") || pod->created_at > warning->last_at ||
           has_started_since(pod, warning->last_at);
}

/* New reference. */
static json_t *view_warnings(const struct attempt_row *attempt, const struct pod_list *pods)
{
    json_t *views = json_array();
    for (size_t index = 0; index < attempt->warnings.count; index++) {
        const struct worker_warning *warning = &attempt->warnings.items[index];
        json_t *view = worker_warning_encode(warning);
        tree_set(view, json_boolean(is_resolved(attempt, warning, pods)), "resolved");
        tree_set_string(view, clock_format(warning->last_at).text, "lastAt");
        json_array_append_new(views, view);
    }
    return views;
}

/* NULL if there is none. New reference. */
static json_t *view_failure(const struct attempt_row *attempt)
{
    const struct pod_failure *failure = attempt->first_failure;
    /* Operators delete pods for many reasons, so that is worth a word only if it may have failed
     * the job. */
    bool may_be_cause =
        attempt->life.progress == JOB_FAILED && !text_equal(attempt->reason, "DeadlineExceeded");
    if (!failure || failure->kind == POD_FAILURE_NONE ||
        (failure->kind == POD_FAILURE_TOLD_TO_END && !may_be_cause))
        return NULL;
    json_t *view = pod_failure_encode(failure);
    SCOPED_FREE char *summary = pod_failure_describe(failure);
    tree_set_string(view, summary, "summary");
    tree_set_string(view, failure->at ? clock_format(failure->at).text : NULL, "at");
    return view;
}

void pod_view_describe(json_t *description, const struct attempt_row *attempt,
                       struct pod_list *pods)
{
    pod_view_correct(&attempt->life, pods);
    json_t *views = json_array();
    for (size_t index = 0; index < pods->count; index++) {
        struct pod_status *pod = &pods->items[index];
        json_t *view = pod_status_encode(pod);
        tree_set_string(view, pod_view_state(pod), "state");
        /* It is kept on the steady clock, which means nothing outside the manager. */
        if (pod->lost_at)
            tree_set_string(view, clock_format(clock_date_of(pod->lost_at)).text, "lostAt");
        json_array_append_new(views, view);
    }
    tree_set(description, views, "pods");
    tree_set(description, attempt->pods_omitted ? json_true() : NULL, "podsOmitted");
    if (attempt->pod_counts.known)
        tree_set(description, json_integer(attempt->pod_counts.total), "podCount");
    tree_set(description, view_failure(attempt), "firstFailure");
    tree_set(description, view_warnings(attempt, pods), "warnings");
}
