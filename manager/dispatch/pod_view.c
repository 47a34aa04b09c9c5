#include "manager/dispatch/pod_view.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/pod_counts.h"
#include "common/model/pod_failure.h"
#include "manager/dispatch/attempt_pods.h"
#include "manager/dispatch/start_check.h"

static const char *state_of(const json_t *pod)
{
    bool was_told = tree_is_true(pod, "terminating");
    if (!pod_counts_is_live(pod))
        return was_told && !tree_is_true(pod, "disrupted") ? "Stopped" : tree_string(pod, "phase");
    if (was_told)
        return "Terminating";
    return tree_string(pod, *tree_string(pod, "nodeProblem") ? "nodeProblem" : "phase");
}

/* New reference. */
static json_t *view_pod(const struct attempt_row *attempt, json_t *stored)
{
    const struct lifecycle_attempt *life = &attempt->life;
    json_t *pod = json_copy(stored);
    if (pod_counts_is_live(pod) && !text_equal(tree_string(pod, "phase"), "Unknown")) {
        /* An attempt on a lost cluster is given up with no word from its pods. */
        bool is_written_off = life->cause == CAUSE_CLUSTER_LOST || life->order == ORDER_REMOVE;
        if (life->charged && life->order != ORDER_RUN && !lifecycle_was_stopped_too_late(life)) {
            tree_set(pod, json_true(), "terminating");
        } else if (!life->charged && is_written_off) {
            tree_set_string(pod, "Unknown", "phase");
            tree_remove(pod, "terminating");
        } else if (!life->charged) {
            attempt_pods_mark_ended(pod);
            tree_set(pod, json_true(), "gone");
        }
    }
    if (!pod_counts_is_live(pod) && !tree_get(pod, "seenAt") && life->ended_at != CLOCK_NEVER)
        tree_set(pod, json_integer(clock_date_of(life->ended_at)), "seenAt");
    tree_set_string(pod, state_of(pod), "state");
    return pod;
}

static bool has_started_since(const json_t *pod, int64_t instant)
{
    TREE_EACH_MEMBER (container, run, tree_get(pod, "runs"))
        if (tree_integer(run, 0, "startedAt") > instant && !tree_get(pod, "unready") &&
            !text_equal(tree_string(pod, "phase"), "Pending"))
            return true;
    return false;
}

/* Kubernetes never takes a warning back, so this is as far as the pods tell. */
static bool is_resolved(const struct attempt_row *attempt, const json_t *warning,
                        const json_t *pods, bool has_all_pods)
{
    const char *reason = tree_string(warning, "reason");
    if (!text_equal(tree_string(warning, "kind"), "Pod"))
        return text_starts_with(reason, "FailedCreate") && has_all_pods;
    const json_t *pod = tree_find(pods, "name", tree_string(warning, "name"));
    int64_t last_at = tree_integer(warning, 0, "lastAt");
    if (!pod)
        return !attempt->pod_counts;
    if (text_equal(reason, "FailedScheduling"))
        return *tree_string(pod, "node");
    return text_equal(tree_string(pod, "state"), "Succeeded") ||
           tree_integer(pod, 0, "createdAt") > last_at || has_started_since(pod, last_at);
}

/* New reference. */
static json_t *view_warnings(const struct attempt_row *attempt, const json_t *pods)
{
    json_t *warnings = json_array();
    bool has_all_pods = attempt->warnings && start_check_is_bound(attempt, true);
    TREE_EACH_ITEM (stored, attempt->warnings) {
        json_t *warning = json_copy(stored);
        tree_set(warning, json_boolean(is_resolved(attempt, stored, pods, has_all_pods)),
                 "resolved");
        tree_set_string(warning, clock_format(tree_integer(stored, 0, "lastAt")).text, "lastAt");
        json_array_append_new(warnings, warning);
    }
    return warnings;
}

/* NULL if there is none. New reference. */
static json_t *view_failure(const struct attempt_row *attempt)
{
    struct pod_failure failure = pod_failure_decode(attempt->first_failure);
    /* Operators delete pods for many reasons, so that is worth a word only if it may have failed
     * the job. */
    bool may_be_cause =
        attempt->life.progress == JOB_FAILED && !text_equal(attempt->reason, "DeadlineExceeded");
    if (failure.kind == POD_FAILURE_NONE ||
        (failure.kind == POD_FAILURE_TOLD_TO_END && !may_be_cause))
        return NULL;
    json_t *view = pod_failure_encode(&failure);
    SCOPED_FREE char *summary = pod_failure_describe(&failure);
    tree_set_string(view, summary, "summary");
    tree_set_string(view, failure.at ? clock_format(failure.at).text : NULL, "at");
    return view;
}

void pod_view_describe(json_t *description, const struct attempt_row *attempt, const json_t *pods)
{
    json_t *views = json_array();
    TREE_EACH_ITEM (pod, pods)
        json_array_append_new(views, view_pod(attempt, pod));
    tree_set(description, views, "pods");
    tree_set(description, attempt->pod_counts ? json_true() : NULL, "podsOmitted");
    tree_set(description, json_incref(tree_get(attempt->pod_counts, "total")), "podCount");
    tree_set(description, view_failure(attempt), "firstFailure");
    tree_set(description, view_warnings(attempt, views), "warnings");
}
