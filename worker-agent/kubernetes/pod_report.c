#include "worker-agent/kubernetes/pod_report.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/model/members.h"
#include "worker-agent/backend/pod_spec.h"

static enum pod_phase phase_of(const json_t *pod)
{
    const char *phase = tree_string(pod, "status", "phase");
    if (text_equal(phase, "Succeeded"))
        return POD_SUCCEEDED;
    if (text_equal(phase, "Failed"))
        return POD_FAILED;
    if (!*tree_string(pod, "spec", "nodeName"))
        return tree_get(pod, "metadata", "deletionTimestamp") ? POD_FAILED : POD_PENDING;
    /* A pod in the phase Unknown may well be running. */
    return !*phase || text_equal(phase, "Pending") ? POD_PENDING : POD_RUNNING;
}

bool pod_is_live(const json_t *pod)
{
    enum pod_phase phase = phase_of(pod);
    return phase == POD_PENDING || phase == POD_RUNNING;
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

int64_t pod_grace_seconds(const json_t *pod)
{
    return tree_integer(pod, tree_integer(pod, 0, "spec", "terminationGracePeriodSeconds"),
                        "metadata", "deletionGracePeriodSeconds");
}

struct device_summary {
    size_t count, healthy;
    const json_t *resource, *device; /* of one that is unhealthy, or NULL */
};

static struct device_summary summarize_devices(const json_t *pod)
{
    struct device_summary summary = {0};
    TREE_EACH_ITEM (container, tree_get(pod, "status", "containerStatuses"))
        TREE_EACH_ITEM (resource, tree_get(container, "allocatedResourcesStatus"))
            TREE_EACH_ITEM (device, tree_get(resource, "resources")) {
                summary.count++;
                summary.healthy += text_equal(tree_string(device, "health"), "Healthy");
                if (text_equal(tree_string(device, "health"), "Unhealthy")) {
                    summary.resource = resource;
                    summary.device = device;
                }
            }
    return summary;
}

bool pod_has_healthy_devices(const json_t *pod)
{
    struct device_summary summary = summarize_devices(pod);
    return summary.count > 0 && summary.healthy == summary.count;
}

static char *describe_bad_device(const json_t *pod)
{
    struct device_summary summary = summarize_devices(pod);
    if (!summary.device)
        return NULL;
    return text_format("its device %.128s (%.128s) is unhealthy",
                       tree_string(summary.device, "resourceID"),
                       tree_string(summary.resource, "name"));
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

struct requests pod_requests(const json_t *pod)
{
    struct error error;
    json_auto_t *spec = effective_spec(pod);
    json_auto_t *requests = amounts_of_pod(spec, &error);
    if (requests)
        return requests_decode(requests);
    log_warning("the requests of pod %s/%s are not counted: %s",
                tree_string(pod, "metadata", "namespace"), tree_string(pod, "metadata", "name"),
                error.message);
    return (struct requests){0};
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

static void explain(struct pod_status *report, const json_t *status,
                    const struct container_summary *summary)
{
    /* When an init container fails for good, the others are left waiting. */
    report->waiting = summary->waiting.state && pod_status_is_live(report);
    struct container_state culprit = report->waiting ? summary->waiting : summary->last_failure;
    const json_t *why = explanation(status, culprit.state);
    report->reason = member_filled_text(why, "reason");
    report->message = member_filled_text(why, "message");
    report->exit_reason = member_filled_text(summary->last_failure.state, "reason");
    report->container = text_is_empty(culprit.name) ? NULL : text_copy(culprit.name);
}

/* 0 if there is none. */
static int64_t read_time(const json_t *object, const char *key)
{
    int64_t instant;
    return clock_parse(tree_string(object, key), &instant) && instant > 0 ? instant : 0;
}

/* `state` is a container's state or last state. `holder` has the ID for one that names none. */
static struct container_run *read_run(const json_t *state, const json_t *holder)
{
    const json_t *end = tree_get(state, "terminated");
    const json_t *started = end ? end : tree_get(state, "running");
    struct container_run *run = memory_allocate(sizeof *run);
    if (!started) {
        run->waiting = text_copy(tree_string(state, "waiting", "reason"));
        return run;
    }
    run->id = member_filled_text(*tree_string(end, "containerID") ? end : holder, "containerID");
    run->started_at = read_time(started, "startedAt");
    run->ended_at = read_time(end, "finishedAt");
    run->reason = member_filled_text(end, "reason");
    run->has_exit_code = end != NULL;
    run->exit_code = tree_integer(end, 0, "exitCode");
    return run;
}

static void add_runs(struct pod_status *report, const json_t *statuses, bool must_be_ready)
{
    TREE_EACH_ITEM (status, statuses) {
        struct container_status *container =
            pod_status_find_container(report, tree_string(status, "name"));
        if (!container || container->run)
            continue;
        container->unready = must_be_ready && !tree_is_true(status, "ready");
        container->run = read_run(tree_get(status, "state"), status);
        container->run->restarts = tree_integer(status, 0, "restartCount");
        if (tree_get(status, "lastState", "terminated"))
            container->run->previous = read_run(tree_get(status, "lastState"), NULL);
    }
}

struct pod_status pod_report(const json_t *pod, bool terminating)
{
    const json_t *status = tree_get(pod, "status");
    struct container_summary summary = {0};
    summarize(&summary, tree_get(status, "initContainerStatuses"));
    /* Sidecars are killed once the others have ended, and have no say in how the pod did. */
    if (has_container_that_ran_to_its_end(tree_get(status, "containerStatuses")))
        summary.last_failure = (struct container_state){0};
    summary.has_ended = summary.last_failure.state != NULL;
    summarize(&summary, tree_get(status, "containerStatuses"));

    struct pod_status report = pod_spec_report(pod);
    report.phase = phase_of(pod);
    report.node = member_filled_text(tree_get(pod, "spec"), "nodeName");
    if (pod_status_is_live(&report))
        report.requests = pod_requests(pod);
    report.counts_restarts = true;
    report.restarts = summary.restarts;
    report.has_exit_code = summary.has_ended;
    report.exit_code = tree_integer(summary.last_failure.state, 0, "exitCode");
    report.created_at = read_time(tree_get(pod, "metadata"), "creationTimestamp");
    report.terminating = terminating;
    report.disrupted = terminating && (disruption_of(status) || *tree_string(status, "reason"));
    report.device_problem = describe_bad_device(pod);
    report.address = member_filled_text(status, "podIP");
    add_runs(&report, tree_get(status, "initContainerStatuses"), false);
    add_runs(&report, tree_get(status, "containerStatuses"), report.phase == POD_RUNNING);
    explain(&report, status, &summary);
    return report;
}
