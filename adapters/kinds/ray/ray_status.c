#include "adapters/kinds/ray/ray_status.h"

#include "adapters/status.h"
#include "common/base/text.h"

struct adapter_observation ray_observe_cluster(const struct adapter *adapter, const json_t *status)
{
    (void)adapter;
    bool is_ready = text_equal(tree_string(status, "state"), "ready");
    return status_observation(is_ready ? JOB_RUNNING : JOB_PLACED,
                              status_condition(status, "ReplicaFailure"));
}

struct adapter_observation ray_observe_job(const struct adapter *adapter, const json_t *status)
{
    (void)adapter;
    const char *stage = tree_string(status, "jobDeploymentStatus");
    enum job_state state = JOB_PLACED;
    if (text_equal(stage, "Complete") || text_ends_with(stage, "Failed"))
        state =
            text_equal(tree_string(status, "jobStatus"), "SUCCEEDED") ? JOB_SUCCEEDED : JOB_FAILED;
    else if (text_equal(stage, "Running") ||
             text_equal(tree_string(status, "rayClusterStatus", "state"), "ready"))
        state = JOB_RUNNING;
    return status_observation(state, status);
}

void ray_translate_cluster(const struct adapter *adapter, const json_t *origin,
                           const struct adapter_view *view, json_t *status)
{
    (void)adapter;
    (void)origin;
    const struct status_edit edit = {status, view, .update_times = false};
    bool is_live = view->state == JOB_PLACED || view->state == JOB_RUNNING;
    if (is_live && view->remote) {
        status_copy_members(&edit);
        TREE_EACH_ITEM (condition, tree_get(view->remote, "conditions"))
            if (!text_starts_with(tree_string(condition, "type"), "RayClusterSuspend"))
                status_copy_condition(&edit, condition);
    } else {
        status_clear_members(&edit);
        status_retract(&edit, "HeadPodReady", "HeadPodNotFound", "There is no head pod.");
        status_retract(&edit, "RayClusterProvisioned", "RayClusterPodsProvisioning",
                       "There are no pods.");
    }
    if (status_is_suspended(view)) {
        tree_set_string(status, "suspended", "state");
        status_declare(&edit, "RayClusterSuspended", "RayClusterSuspended", "The cluster waits.");
    } else {
        status_retract(&edit, "RayClusterSuspended", "RayClusterResumed",
                       "The cluster no longer waits.");
    }
    if (view->state == JOB_FAILED) {
        tree_set_string(status, "failed", "state");
        tree_set_string(status, view->message, "reason");
    }
}

static const char *job_stage(const struct adapter *adapter, const struct adapter_view *view)
{
    const char *remote = tree_string(view->remote, "jobDeploymentStatus");
    if (status_is_suspended(view))
        return view->state == JOB_STOPPING ? "Suspending" : "Suspended";
    if (*remote && ray_observe_job(adapter, view->remote).state == view->state)
        return remote;
    return view->state == JOB_PLACED      ? "Initializing"
           : view->state == JOB_SUCCEEDED ? "Complete"
                                          : job_state_name(view->state);
}

/* Ray's word on the program comes before KubeRay's on the mirror, and both before the manager's. */
static void hide_failure(const struct adapter_view *view, json_t *status)
{
    const char *outcome = tree_string(status, "jobStatus");
    if (view->state != JOB_STOPPING && !text_equal(outcome, "FAILED") &&
        !text_equal(outcome, "STOPPED"))
        return;
    tree_remove(status, "jobStatus");
    tree_remove(status, "rayJobInfo", "endTime");
}

void ray_translate_job(const struct adapter *adapter, const json_t *origin,
                       const struct adapter_view *view, json_t *status)
{
    (void)origin;
    const struct status_edit edit = {status, view, .update_times = false};
    bool is_finished = job_state_is_finished(view->state);
    json_auto_t *end = json_incref(tree_get(status, "endTime"));
    if (!view->remote && !is_finished)
        status_clear_members(&edit);
    status_copy_members(&edit);
    tree_set_string(status, job_stage(adapter, view), "jobDeploymentStatus");
    if (!text_is_empty(view->message))
        tree_set_string(status, view->message, "message");
    if (!text_is_empty(view->reason))
        tree_set_string(status, view->reason, "reason");
    tree_set(status, is_finished ? TAKE(end) : NULL, "endTime");
    /* The schema's defaults, so that the stored status equals this one. */
    tree_set(status, json_integer(tree_integer(status, 0, "failed")), "failed");
    tree_set(status, json_integer(tree_integer(status, 0, "succeeded")), "succeeded");
    if (!is_finished) {
        hide_failure(view, status);
        return;
    }
    status_set_time_once(&edit, "endTime");
    tree_remove(status, "rayClusterStatus");
    if (view->state == JOB_SUCCEEDED || !text_equal(tree_string(status, "jobStatus"), "STOPPED"))
        tree_set_string(status, view->state == JOB_SUCCEEDED ? "SUCCEEDED" : "FAILED", "jobStatus");
}
