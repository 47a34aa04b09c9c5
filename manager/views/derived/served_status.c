#include "manager/views/derived/served_status.h"

#include "common/base/text.h"
#include "manager/objects/event.h"
#include "manager/views/derived/derived.h"
#include "manager/views/derived/served_containers.h"
#include "manager/views/pod_view.h"

static const char *text_or(const char *text, const char *fallback)
{
    return *text ? text : fallback;
}

static json_t *make_conditions(const json_t *pod, const struct pod_status *report,
                               const json_t *statuses)
{
    bool bound = report->node != NULL;
    size_t ready = 0;
    TREE_EACH_ITEM (status, statuses)
        ready += tree_is_true(status, "ready");
    bool all_ready = ready == json_array_size(tree_get(pod, "spec", "containers"));
    return json_pack("[{ss ss ss* ss*} {ss ss}]", "type", "PodScheduled", "status",
                     bound ? "True" : "False", "reason", bound ? NULL : report->reason, "message",
                     bound ? NULL : report->message, "type", "Ready", "status",
                     all_ready ? "True" : "False");
}

/* NULL if all is well. A back-off hides why the container ended, so that is spelt out. */
static json_t *make_message(const json_t *pod, const struct pod_status *report)
{
    const char *message = report->message;
    if (report->node_problem && !message)
        return json_string("its node is not ready or is gone, so its status may be out of date");
    if (report->phase == POD_SUCCEEDED && !report->disrupted)
        return NULL;
    if (report->exit_code == 0 || (report->gone && report->terminating) ||
        (message && !report->exit_reason))
        return tree_new_string(message);
    return json_sprintf(
        "container %s %s with code %lld (%s)%s%s", served_containers_subject(pod, report),
        pod_status_is_live(report) ? "last exited" : "exited", (long long)report->exit_code,
        served_containers_exit_reason(report), message ? ": " : "", message ? message : "");
}

/* What the phase does not say of the pod as a whole, such as Terminating or Evicted; or NULL. */
static const char *pod_reason(const struct pod_status *report)
{
    const char *state = pod_view_state(report);
    if (!text_equal(state, pod_phase_name(report->phase)))
        return state;
    bool is_containers =
        report->exit_code != 0 && text_equal(report->reason, served_containers_exit_reason(report));
    bool has_failed = report->phase == POD_FAILED || report->disrupted;
    return has_failed && !is_containers ? report->reason : NULL;
}

json_t *served_status_outline(const struct pod_status *report)
{
    return json_pack("{ss ss*}", "phase", pod_phase_name(report->phase), "podIP", report->address);
}

json_t *served_status_create(const json_t *pod, const struct pod_status *report)
{
    json_t *status = served_status_outline(report);
    tree_set_string(status, pod_reason(report), "reason");
    tree_set(status, make_message(pod, report), "message");
    if (report->node) {
        tree_set_string(status, tree_string(pod, "metadata", "creationTimestamp"), "startTime");
        tree_set(status, served_containers_list(pod, report, true), "initContainerStatuses");
        tree_set(status, served_containers_list(pod, report, false), "containerStatuses");
    }
    tree_set(status, make_conditions(pod, report, tree_get(status, "containerStatuses")),
             "conditions");
    return status;
}

static const char *warning_reason(const json_t *status)
{
    if (*tree_string(status, "reason"))
        return tree_string(status, "reason");
    const char *const lists[] = {"initContainerStatuses", "containerStatuses"};
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        TREE_EACH_ITEM (container, tree_get(status, lists[index])) {
            const char *reason = tree_string(container, "state", "waiting", "reason");
            reason = text_or(reason, tree_string(container, "state", "terminated", "reason"));
            reason = text_or(reason, tree_string(container, "lastState", "terminated", "reason"));
            if (*reason)
                return reason;
        }
    return tree_get(status, "startTime") ? "Failed" : "FailedScheduling";
}

json_t *derived_pod_warning(const json_t *pod)
{
    const json_t *status = tree_get(pod, "status");
    if (!tree_get(status, "message"))
        return NULL;
    SCOPED_FREE char *name = text_format("%s.warning", tree_string(pod, "metadata", "name"));
    return event_make(pod, name, "Warning", warning_reason(status), tree_string(status, "message"));
}
