/* The status of a Kubeflow training job. */
#include <stdio.h>

#include "adapters/kinds/kubeflow/kubeflow.h"
#include "adapters/status.h"

struct reason {
    char text[64];
};

/* The operators' reasons are the kind and a word, as in PyTorchJobRunning. */
static struct reason reason_of(const struct adapter *adapter, const char *word)
{
    struct reason reason;
    snprintf(reason.text, sizeof reason.text, "%s%s", adapter->kind.kind, word);
    return reason;
}

struct adapter_observation kubeflow_observe(const struct adapter *adapter, const json_t *status)
{
    (void)adapter;
    return status_observe(status, "Succeeded",
                          status_condition(status, "Running") ||
                              status_condition(status, "Restarting"));
}

static void translate_counts(const struct status_edit *edit)
{
    enum job_state state = edit->view->state;
    status_copy_member(edit, "replicaStatuses");
    json_t *roles = tree_ensure(edit->status, "replicaStatuses");
    if (!edit->view->remote && state == JOB_PLACED)
        json_object_clear(roles);
    if (!job_state_is_waiting(state) && !job_state_is_finished(state))
        return;
    TREE_EACH_MEMBER (role, counts, roles) {
        if (state == JOB_SUCCEEDED)
            status_set_count(counts, "succeeded",
                             pod_sets_read_count(counts, "succeeded", 0) +
                                 pod_sets_read_count(counts, "active", 0));
        tree_remove(counts, "active");
    }
}

static void translate_progress(const struct adapter *adapter, const struct status_edit *edit)
{
    const struct adapter_view *view = edit->view;
    bool is_running = view->state == JOB_RUNNING;
    bool is_restarting = is_running && status_condition(view->remote, "Restarting");
    const char *word = is_restarting               ? "Restarting"
                       : status_is_suspended(view) ? "Suspended"
                       : view->state == JOB_PLACED ? "Created"
                                                   : job_state_name(view->state);
    struct reason reason = reason_of(adapter, word);
    if (!is_restarting)
        status_retract(edit, "Restarting", reason.text, "No pod is being restarted.");
    if (!is_running || is_restarting)
        status_retract(edit, "Running", reason.text, "The job is not running.");
    status_set_suspension(edit, reason.text, reason_of(adapter, "Resumed").text);

    if (is_running)
        status_declare(edit, word, reason.text,
                       is_restarting ? "A pod is being restarted." : "The job is running.");
    else if (job_state_is_finished(view->state))
        status_declare(edit, word, reason.text,
                       view->state == JOB_SUCCEEDED ? "The job succeeded." : "The job failed.");
}

void kubeflow_translate(const struct adapter *adapter, const json_t *origin,
                        const struct adapter_view *view, json_t *status)
{
    (void)origin;
    const struct status_edit edit = {status, view, .update_times = true};
    translate_counts(&edit);
    bool is_new = !status_condition(status, "Created");
    if (is_new || view->state == JOB_PLACED)
        status_assert(&edit, "Created", reason_of(adapter, "Created").text, "The job is created.");
    translate_progress(adapter, &edit);

    /* As with the operator, the clock starts again when the job does. */
    if (job_state_is_waiting(view->state))
        tree_remove(status, "startTime");
    else if (tree_get(view->remote, "startTime") || view->state == JOB_RUNNING ||
             job_state_is_finished(view->state))
        status_set_time_once(&edit, "startTime");
    if (job_state_is_finished(view->state))
        status_set_time_once(&edit, "completionTime");
}

void kubeflow_count_pods(const struct adapter *adapter, const json_t *mirror, enum job_state state,
                         json_t *status)
{
    const char *key = state == JOB_RUNNING  ? "active"
                      : state == JOB_FAILED ? "failed"
                                            : "succeeded";
    struct pod_sets sets = {0};
    adapter->operations->pod_sets(adapter, mirror, &sets);
    POD_SETS_EACH (set, &sets)
        status_set_count(
            tree_ensure(status, "replicaStatuses", kubeflow_role(adapter->details, set)), key,
            set->count);
}
