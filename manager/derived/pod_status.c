/* A report sums a pod up, and its reason, exit code and restarts are about one container. The
 * others are given a status only where the pod's phase tells what it is. */
#include "manager/derived/pod_status.h"

#include "common/text.h"
#include "manager/derived/derived.h"
#include "manager/objects/event.h"

static bool has_phase(const json_t *report, const char *phase)
{
    return text_equal(tree_string(report, "phase"), phase);
}

bool pod_status_is_live(const json_t *report)
{
    return !has_phase(report, "Succeeded") && !has_phase(report, "Failed");
}

static const char *text_or(const char *text, const char *fallback)
{
    return *text ? text : fallback;
}

static int64_t exit_code(const json_t *report)
{
    return tree_integer(report, 0, "exitCode");
}

static const char *exit_reason(const json_t *report)
{
    const char *reason = has_phase(report, "Failed") ? tree_string(report, "reason") : "";
    return text_or(tree_string(report, "exitReason"), text_or(reason, "Error"));
}

/* When a container started is not reported, but without a restart it is about this. Else NULL. */
static const char *start_time(const json_t *pod, const json_t *report)
{
    bool restarted = tree_integer(report, 0, "restarts") != 0;
    return restarted ? NULL : tree_string(pod, "metadata", "creationTimestamp");
}

static json_t *failure_state(const json_t *pod, const json_t *report)
{
    return json_pack("{s{sI ss ss*}}", "terminated", "exitCode", (json_int_t)exit_code(report),
                     "reason", exit_reason(report), "startedAt", start_time(pod, report));
}

/* NULL if it is not known. */
static json_t *container_state(const json_t *pod, const json_t *report, bool is_culprit,
                               bool is_init)
{
    if (has_phase(report, "Failed"))
        return is_culprit && exit_code(report) != 0 ? failure_state(pod, report) : NULL;
    if (is_culprit && (has_phase(report, "Pending") || tree_is_true(report, "waiting")))
        return json_pack("{s{ss ss*}}", "waiting", "reason",
                         text_or(tree_string(report, "reason"), "ContainerCreating"), "message",
                         json_string_value(tree_get(report, "message")));
    if (is_init || has_phase(report, "Pending"))
        return NULL;
    if (has_phase(report, "Succeeded"))
        return json_pack("{s{si ss ss*}}", "terminated", "exitCode", 0, "reason", "Completed",
                         "startedAt", start_time(pod, report));
    return json_pack("{s{ss*}}", "running", "startedAt", start_time(pod, report));
}

/* The container that the report's reason is about. */
static const char *culprit_of(const json_t *pod, const json_t *report)
{
    const json_t *containers = tree_get(pod, "spec", "containers");
    const char *main_one = tree_as_string(json_array_get(tree_get(report, "containers"), 0));
    if (!tree_find(containers, "name", main_one))
        main_one = tree_string(json_array_get(containers, 0), "name");
    return text_or(tree_string(report, "container"), main_one);
}

static json_t *container_statuses(const json_t *pod, const json_t *report, bool is_init)
{
    json_t *statuses = json_array();
    TREE_EACH_ITEM (container, tree_get(pod, "spec", is_init ? "initContainers" : "containers")) {
        const char *name = tree_string(container, "name");
        bool is_culprit = text_equal(name, culprit_of(pod, report));
        json_t *state = container_state(pod, report, is_culprit, is_init);
        if (!state)
            continue;
        bool ready =
            tree_get(state, "running") && !tree_contains_string(tree_get(report, "unready"), name);
        int64_t restarts = is_culprit ? tree_integer(report, 0, "restarts") : 0;
        json_t *status = json_pack("{ss ss ss sb sI so}", "name", name, "image",
                                   tree_string(container, "image"), "imageID", "", "ready", ready,
                                   "restartCount", (json_int_t)restarts, "state", state);
        if (is_culprit && pod_status_is_live(report) && exit_code(report) != 0)
            tree_set(status, failure_state(pod, report), "lastState");
        json_array_append_new(statuses, status);
    }
    return statuses;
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
    if (has_phase(report, "Succeeded"))
        return NULL;
    if (exit_code(report) == 0 || (*message && !tree_get(report, "exitReason")))
        return *message ? json_string(message) : NULL;
    return json_sprintf("container %s %s with code %lld (%s)%s%s", culprit_of(pod, report),
                        pod_status_is_live(report) ? "last exited" : "exited",
                        (long long)exit_code(report), exit_reason(report), *message ? ": " : "",
                        message);
}

/* Why the pod as a whole has failed, such as Evicted, or NULL. */
static const char *pod_reason(const json_t *report)
{
    const char *reason = tree_string(report, "reason");
    bool is_containers = exit_code(report) != 0 && text_equal(reason, exit_reason(report));
    return has_phase(report, "Failed") && *reason && !is_containers ? reason : NULL;
}

json_t *pod_status_create(const json_t *pod, const json_t *report, bool stopping)
{
    json_t *status = json_pack("{ss}", "phase", text_or(tree_string(report, "phase"), "Pending"));
    tree_set_string(status, stopping ? "Terminating" : pod_reason(report), "reason");
    tree_set(status, make_message(pod, report), "message");
    tree_set_string(status, json_string_value(tree_get(report, "ip")), "podIP");
    if (*tree_string(report, "node")) {
        tree_set_string(status, tree_string(pod, "metadata", "creationTimestamp"), "startTime");
        tree_set(status, container_statuses(pod, report, true), "initContainerStatuses");
        tree_set(status, container_statuses(pod, report, false), "containerStatuses");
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
