#include "worker-agent/kubernetes/pod_report.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "worker-agent/backend/pod_spec.h"

static const char *phase_of(const json_t *pod)
{
    const char *phase = tree_string(pod, "status", "phase");
    if (text_equal(phase, "Succeeded") || text_equal(phase, "Failed"))
        return phase;
    if (!*tree_string(pod, "spec", "nodeName"))
        return tree_get(pod, "metadata", "deletionTimestamp") ? "Failed" : "Pending";
    /* A pod in the phase Unknown may well be running. */
    return !*phase || text_equal(phase, "Pending") ? "Pending" : "Running";
}

bool pod_is_live(const json_t *pod)
{
    const char *phase = phase_of(pod);
    return text_equal(phase, "Pending") || text_equal(phase, "Running");
}

/* The condition by which Kubernetes says that it is ending the pod, or NULL. */
static const json_t *disruption_of(const json_t *status)
{
    const json_t *condition = tree_find(tree_get(status, "conditions"), "type", "DisruptionTarget");
    return text_equal(tree_string(condition, "status"), "True") ? condition : NULL;
}

bool pod_was_told_to_end(const json_t *pod)
{
    /* A pod has a reason of its own only when its kubelet ended it: Evicted, Terminated and so on.
     */
    const json_t *status = tree_get(pod, "status");
    return tree_get(pod, "metadata", "deletionTimestamp") || disruption_of(status) ||
           (!pod_is_live(pod) && *tree_string(status, "reason"));
}

static void raise_to(json_t *amounts, const json_t *least)
{
    TREE_EACH_MEMBER (resource, quantity, least)
        if (quantity_amount(resource, quantity) > amounts_get(amounts, resource))
            json_object_set(amounts, resource, quantity);
}

/* While a container or a pod is being resized, it takes the larger of what it has and what it asks
 * for. If its node has turned the request down for good, it takes what it has. */
static void follow_resize(json_t *holder, const json_t *status, bool is_infeasible)
{
    if (!tree_get(status, "resources", "requests"))
        return;
    json_t *requests = json_object();
    if (!is_infeasible)
        json_object_update(requests, tree_get(holder, "resources", "requests"));
    raise_to(requests, tree_get(status, "resources", "requests"));
    raise_to(requests, tree_get(status, "allocatedResources"));
    tree_set(holder, json_pack("{so}", "requests", requests), "resources");
}

/* New reference. */
static json_t *resize_containers(const json_t *containers, const json_t *statuses,
                                 bool is_infeasible)
{
    json_t *resized = json_array();
    TREE_EACH_ITEM (container, containers) {
        json_t *copy = json_copy(container);
        follow_resize(copy, tree_find(statuses, "name", tree_string(container, "name")),
                      is_infeasible);
        json_array_append_new(resized, copy);
    }
    return resized;
}

/* The pod's spec with the requests that a scheduler counts. New reference. */
static json_t *effective_spec(const json_t *pod)
{
    const json_t *status = tree_get(pod, "status");
    const json_t *pending = tree_find(tree_get(status, "conditions"), "type", "PodResizePending");
    bool is_infeasible = text_equal(tree_string(pending, "reason"), "Infeasible") ||
                         text_equal(tree_string(status, "resize"), "Infeasible");
    json_t *spec = json_object();
    json_object_update(spec, tree_get(pod, "spec"));
    tree_set(spec,
             resize_containers(tree_get(spec, "containers"), tree_get(status, "containerStatuses"),
                               is_infeasible),
             "containers");
    tree_set(spec,
             resize_containers(tree_get(spec, "initContainers"),
                               tree_get(status, "initContainerStatuses"), is_infeasible),
             "initContainers");
    if (tree_get(spec, "resources", "requests"))
        follow_resize(spec, status, is_infeasible);
    return spec;
}

json_t *pod_requests(const json_t *pod)
{
    struct error error;
    json_auto_t *spec = effective_spec(pod);
    json_t *requests = amounts_of_pod(spec, &error);
    if (requests)
        return requests;
    log_warning("the requests of pod %s/%s are not counted: %s",
                tree_string(pod, "metadata", "namespace"), tree_string(pod, "metadata", "name"),
                error.message);
    return json_object();
}

/* A state of a container, with that container's name. */
struct container_state {
    const json_t *state;
    const char *name;
};

struct container_summary {
    int64_t restarts;
    bool has_ended;
    struct container_state last_failure; /* `terminated` */
    struct container_state waiting;
};

/* A container that waits with no message only waits its turn, which says less. */
static void summarize(struct container_summary *summary, const json_t *statuses)
{
    TREE_EACH_ITEM (status, statuses) {
        summary->restarts += tree_integer(status, 0, "restartCount");
        const json_t *wait = tree_get(status, "state", "waiting");
        if (wait && (!summary->waiting.state ||
                     (tree_get(wait, "message") && !tree_get(summary->waiting.state, "message"))))
            summary->waiting = (struct container_state){wait, tree_string(status, "name")};
        const json_t *end = tree_get(status, "state", "terminated");
        if (!end)
            end = tree_get(status, "lastState", "terminated");
        summary->has_ended |= end != NULL;
        if (tree_integer(end, 0, "exitCode") != 0 &&
            strcmp(tree_string(end, "finishedAt"),
                   tree_string(summary->last_failure.state, "finishedAt")) >= 0)
            summary->last_failure = (struct container_state){end, tree_string(status, "name")};
    }
}

static bool has_container_that_ran_to_its_end(const json_t *statuses)
{
    TREE_EACH_ITEM (status, statuses)
        if (*tree_string(status, "state", "terminated", "startedAt"))
            return true;
    return false;
}

/* The part of the status whose reason and message explain the pod best, or NULL. */
static const json_t *explanation(const json_t *status, const json_t *container_state)
{
    const json_t *scheduled = tree_find(tree_get(status, "conditions"), "type", "PodScheduled");
    if (*tree_string(status, "reason"))
        return status;
    if (disruption_of(status))
        return disruption_of(status);
    return text_equal(tree_string(scheduled, "status"), "False") ? scheduled : container_state;
}

static void set_unless_empty(json_t *report, const char *key, const char *text)
{
    if (*text)
        tree_set_string(report, text, key);
}

static void explain(json_t *report, const json_t *pod, const struct container_summary *summary)
{
    /* When an init container fails for good, the others are left waiting. */
    bool waits = summary->waiting.state && pod_is_live(pod);
    struct container_state culprit = waits ? summary->waiting : summary->last_failure;
    const json_t *why = explanation(tree_get(pod, "status"), culprit.state);
    set_unless_empty(report, "reason", tree_string(why, "reason"));
    set_unless_empty(report, "message", tree_string(why, "message"));
    set_unless_empty(report, "exitReason", tree_string(summary->last_failure.state, "reason"));
    set_unless_empty(report, "container", culprit.state ? culprit.name : "");
    tree_set(report, waits ? json_true() : NULL, "waiting");
}

/* NULL if there are none. */
static json_t *unready_containers(const json_t *status)
{
    json_auto_t *names = json_array();
    TREE_EACH_ITEM (container, tree_get(status, "containerStatuses"))
        if (!tree_is_true(container, "ready"))
            json_array_append(names, tree_get(container, "name"));
    return json_array_size(names) > 0 ? TAKE(names) : NULL;
}

static void set_time(json_t *report, const char *key, const char *text)
{
    int64_t instant;
    if (clock_parse(text, &instant) && instant > 0)
        tree_set(report, json_integer(instant), key);
}

/* `state` is a container's state or last state, and `id` is for one that names none. */
static json_t *report_run(const json_t *state, const char *id)
{
    const json_t *end = tree_get(state, "terminated");
    json_t *run = json_object();
    if (end || tree_get(state, "running"))
        set_unless_empty(run, "id", id);
    set_unless_empty(run, "id", tree_string(end, "containerID"));
    set_time(run, "startedAt", tree_string(end ? end : tree_get(state, "running"), "startedAt"));
    set_time(run, "endedAt", tree_string(end, "finishedAt"));
    set_unless_empty(run, "reason", tree_string(end, "reason"));
    if (end)
        tree_set(run, json_integer(tree_integer(end, 0, "exitCode")), "exitCode");
    else if (!tree_get(state, "running"))
        tree_set_string(run, tree_string(state, "waiting", "reason"), "waiting");
    return run;
}

static void add_runs(json_t *report, const json_t *statuses)
{
    TREE_EACH_ITEM (status, statuses) {
        if (!*tree_string(status, "name"))
            continue;
        json_t *run = report_run(tree_get(status, "state"), tree_string(status, "containerID"));
        if (tree_integer(status, 0, "restartCount") > 0)
            tree_set(run, json_incref(tree_get(status, "restartCount")), "restarts");
        if (tree_get(status, "lastState", "terminated"))
            tree_set(run, report_run(tree_get(status, "lastState"), ""), "previous");
        tree_set(report, run, "runs", tree_string(status, "name"));
    }
}

json_t *pod_report(const json_t *pod, bool terminating)
{
    const json_t *status = tree_get(pod, "status");
    struct container_summary summary = {0};
    summarize(&summary, tree_get(status, "initContainerStatuses"));
    /* Sidecars are killed once the others have ended, and have no say in how the pod did. */
    if (has_container_that_ran_to_its_end(tree_get(status, "containerStatuses")))
        summary.last_failure = (struct container_state){0};
    summary.has_ended = summary.last_failure.state != NULL;
    summarize(&summary, tree_get(status, "containerStatuses"));

    json_t *report = pod_spec_report(pod);
    tree_set_string(report, phase_of(pod), "phase");
    tree_set(report, json_integer(summary.restarts), "restarts");
    set_unless_empty(report, "node", tree_string(pod, "spec", "nodeName"));
    if (pod_is_live(pod))
        tree_set(report, pod_requests(pod), "requests");
    if (summary.has_ended)
        tree_set(report, json_integer(tree_integer(summary.last_failure.state, 0, "exitCode")),
                 "exitCode");
    if (text_equal(phase_of(pod), "Running"))
        tree_set(report, unready_containers(status), "unready");
    set_time(report, "createdAt", tree_string(pod, "metadata", "creationTimestamp"));
    tree_set(report, terminating ? json_true() : NULL, "terminating");
    bool is_disrupted = terminating && (disruption_of(status) || *tree_string(status, "reason"));
    tree_set(report, is_disrupted ? json_true() : NULL, "disrupted");
    add_runs(report, tree_get(status, "initContainerStatuses"));
    add_runs(report, tree_get(status, "containerStatuses"));
    set_unless_empty(report, "ip", tree_string(status, "podIP"));
    explain(report, pod, &summary);
    return report;
}
