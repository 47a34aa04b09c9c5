#include "manager/views/derived/served_status.h"

#include "common/base/text.h"
#include "manager/objects/event.h"
#include "manager/views/derived/container_status.h"
#include "manager/views/derived/derived.h"
#include "manager/views/derived/served_status.h"

static bool has_phase(const json_t *report, const char *phase)
{
    return text_equal(tree_string(report, "phase"), phase);
}

static const char *text_or(const char *text, const char *fallback)
{
    return *text ? text : fallback;
}

static int64_t exit_code(const json_t *report)
{
    return tree_integer(report, 0, "exitCode");
}

static json_t *make_conditions(const json_t *pod, const json_t *report, const json_t *statuses)
{
    bool bound = *tree_string(report, "node");
    size_t ready = 0;
    TREE_EACH_ITEM (status, statuses)
        ready += tree_is_true(status, "ready");
    bool all_ready = ready == json_array_size(tree_get(pod, "spec", "containers"));
    const json_t *why = bound ? NULL : report;
    return json_pack("[{ss ss ss* ss*} {ss ss}]", "type", "PodScheduled", "status",
                     bound ? "True" : "False", "reason", json_string_value(tree_get(why, "reason")),
                     "message", json_string_value(tree_get(why, "message")), "type", "Ready",
                     "status", all_ready ? "True" : "False");
}

/* NULL if all is well. A back-off hides why the container ended, so that is spelt out. */
static json_t *make_message(const json_t *pod, const json_t *report)
{
    const char *message = tree_string(report, "message");
    if (*tree_string(report, "nodeProblem") && !*message)
        return json_string("its node is not ready or is gone, so its status may be out of date");
    if (has_phase(report, "Succeeded") && !tree_is_true(report, "disrupted"))
        return NULL;
    if (exit_code(report) == 0 ||
        (tree_is_true(report, "gone") && tree_is_true(report, "terminating")) ||
        (*message && !tree_get(report, "exitReason")))
        return *message ? json_string(message) : NULL;
    return json_sprintf(
        "container %s %s with code %lld (%s)%s%s", container_status_culprit(pod, report),
        served_status_is_live(report) ? "last exited" : "exited", (long long)exit_code(report),
        container_status_exit_reason(report), *message ? ": " : "", message);
}

/* What the phase does not say of the pod as a whole, such as Terminating or Evicted; or NULL. */
static const char *pod_reason(const json_t *report)
{
    if (!has_phase(report, tree_string(report, "state")))
        return tree_string(report, "state");
    const char *reason = tree_string(report, "reason");
    bool is_containers =
        exit_code(report) != 0 && text_equal(reason, container_status_exit_reason(report));
    bool has_failed = has_phase(report, "Failed") || tree_is_true(report, "disrupted");
    return has_failed && *reason && !is_containers ? reason : NULL;
}

json_t *served_status_outline(const json_t *report)
{
    json_t *status = json_pack("{ss}", "phase", text_or(tree_string(report, "phase"), "Pending"));
    tree_set_string(status, json_string_value(tree_get(report, "ip")), "podIP");
    return status;
}

json_t *served_status_create(const json_t *pod, const json_t *report)
{
    json_t *status = served_status_outline(report);
    tree_set_string(status, pod_reason(report), "reason");
    tree_set(status, make_message(pod, report), "message");
    if (*tree_string(report, "node")) {
        tree_set_string(status, tree_string(pod, "metadata", "creationTimestamp"), "startTime");
        tree_set(status, container_status_list(pod, report, true), "initContainerStatuses");
        tree_set(status, container_status_list(pod, report, false), "containerStatuses");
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

bool served_status_is_live(const json_t *report)
{
    const char *phase = tree_string(report, "phase");
    return !text_equal(phase, "Succeeded") && !text_equal(phase, "Failed");
}
