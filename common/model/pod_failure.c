#include "common/model/pod_failure.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/members.h"

enum {
    EXIT_TERMINATED = 128 + SIGTERM
};

static const char *const kind_names[] = {"", "toldToEnd", "node", "fault"};

#define STORE(field, text) text_store(field, sizeof(field), text_is_empty(text) ? "" : (text))

static struct pod_failure failure_of(const struct pod_status *pod, enum pod_failure_kind kind,
                                     const char *reason, const char *message)
{
    struct pod_failure failure = {.kind = kind};
    STORE(failure.pod, pod->name);
    STORE(failure.node, pod->node);
    STORE(failure.reason, reason);
    STORE(failure.message, message);
    return failure;
}

bool pod_failure_equal(const struct pod_failure *left, const struct pod_failure *right)
{
    return left->kind == right->kind && left->exit_code == right->exit_code &&
           left->at == right->at && left->infrastructure == right->infrastructure &&
           text_equal(left->pod, right->pod) && text_equal(left->node, right->node) &&
           text_equal(left->container, right->container) &&
           text_equal(left->reason, right->reason) && text_equal(left->message, right->message);
}

void pod_failure_merge(struct pod_failure *first, const struct pod_failure *other)
{
    if (other->kind == POD_FAILURE_NONE)
        return;
    bool replaces;
    if (first->kind == POD_FAILURE_NODE)
        /* Its peers fail long before Kubernetes gives up on a pod whose node has died. */
        replaces = other->kind == POD_FAILURE_FAULT && text_equal(first->pod, other->pod);
    else if (first->kind == other->kind)
        /* Word of a bad device may come after the failure that it explains. */
        replaces = (other->at > 0 && other->at < first->at) ||
                   (other->infrastructure && !first->infrastructure && other->at == first->at &&
                    other->exit_code == first->exit_code && text_equal(first->pod, other->pod));
    else
        replaces = first->kind <= POD_FAILURE_TOLD_TO_END;
    if (!replaces)
        return;
    bool keeps_its_place = first->kind == POD_FAILURE_NODE;
    *first = *other;
    if (keeps_its_place)
        first->at = 0;
}

static void note_exit(struct pod_failure *first, const struct pod_status *pod,
                      const struct container_run *run, const char *container, bool was_told)
{
    if (!run || run->exit_code == 0)
        return;
    was_told |= run->exit_code == EXIT_TERMINATED;
    bool explains =
        !was_told && !pod->waiting && run->exit_code == pod->exit_code && !pod->terminating;
    struct pod_failure failure =
        failure_of(pod, was_told ? POD_FAILURE_TOLD_TO_END : POD_FAILURE_FAULT, run->reason,
                   explains ? pod->message : NULL);
    STORE(failure.container, container);
    failure.exit_code = run->exit_code;
    failure.at = run->ended_at;
    failure.infrastructure = !was_told && pod->device_problem;
    if (failure.infrastructure)
        STORE(failure.message, pod->device_problem);
    pod_failure_merge(first, &failure);
}

static void note_exits(struct pod_failure *first, const struct pod_status *pod, bool was_told)
{
    bool has_runs = false;
    size_t first_init = pod->container_count - pod->init_container_count;
    /* In the order in which they start, since the first of two failures at one time counts. */
    for (size_t turn = 0; turn < pod->container_count; turn++) {
        const struct container_status *container =
            &pod->containers[(first_init + turn) % pod->container_count];
        if (!container->run)
            continue;
        has_runs = true;
        const struct container_run *previous = container->run->previous;
        /* A kubelet makes this run up for a container that it has removed. */
        bool is_made_up = previous && text_equal(previous->reason, "ContainerStatusUnknown");
        note_exit(first, pod, previous, container->name, was_told && is_made_up);
        if (pod->phase != POD_SUCCEEDED && !pod_status_is_past_init(pod, container))
            note_exit(first, pod, container->run, container->name, was_told);
    }
    const struct container_run whole = {.exit_code = pod->exit_code, .reason = pod->exit_reason};
    if (!has_runs && pod->phase != POD_SUCCEEDED)
        note_exit(first, pod, &whole, pod->container, was_told);
}

/* A kubelet also ends a pod that passes its own deadline or its own limit of storage. */
static bool is_clusters_doing(const struct pod_status *pod)
{
    const char *message = pod->message ? pod->message : "";
    return pod->disrupted && !text_equal(pod->reason, "DeadlineExceeded") &&
           !text_starts_with(message, "Pod ephemeral local storage usage exceeds") &&
           !text_starts_with(message, "Usage of EmptyDir volume") &&
           !strstr(message, "exceeded its local ephemeral storage limit");
}

struct pod_failure pod_failure_of_infrastructure(const struct pod_status *pod)
{
    struct pod_failure failure = {0};
    if (!pod->node)
        return failure;
    if (pod->disrupted)
        failure = failure_of(pod, POD_FAILURE_FAULT, pod->reason, pod->message);
    else if (pod->node_problem)
        failure = failure_of(pod, POD_FAILURE_NODE, pod->node_problem, NULL);
    else if (pod->device_problem)
        note_exits(&failure, pod, pod->terminating);
    failure.infrastructure |= is_clusters_doing(pod) || pod->node_problem;
    return failure.infrastructure ? failure : (struct pod_failure){0};
}

void pod_failure_note(struct pod_failure *first, const struct pod_status *pod)
{
    if (!pod || !pod->node)
        return;
    bool was_told = pod->terminating || text_equal(pod->reason, "Stopped");
    bool has_failed = pod->phase == POD_FAILED;
    if (first->kind == POD_FAILURE_NODE && text_equal(first->pod, pod->name) &&
        text_equal(first->node, pod->node) && !pod->node_problem && !was_told && !has_failed)
        *first = (struct pod_failure){0};

    note_exits(first, pod, was_told);
    struct pod_failure whole;
    if (pod->disrupted || (has_failed && !was_told && pod->exit_code == 0))
        whole = failure_of(pod, POD_FAILURE_FAULT, pod->reason, pod->message);
    else if (pod->node_problem)
        whole = failure_of(pod, POD_FAILURE_NODE, pod->node_problem, NULL);
    else if (was_told)
        whole = failure_of(pod, POD_FAILURE_TOLD_TO_END, NULL, NULL);
    else
        return;
    whole.infrastructure = is_clusters_doing(pod) || whole.kind == POD_FAILURE_NODE;
    pod_failure_merge(first, &whole);
}

json_t *pod_failure_encode(const struct pod_failure *failure)
{
    if (failure->kind == POD_FAILURE_NONE)
        return NULL;
    json_t *encoded = json_pack("{ss}", "type", kind_names[failure->kind]);
    member_put_filled_text(encoded, "pod", failure->pod);
    member_put_filled_text(encoded, "node", failure->node);
    member_put_filled_text(encoded, "container", failure->container);
    member_put_filled_text(encoded, "reason", failure->reason);
    member_put_filled_text(encoded, "message", failure->message);
    member_put_nonzero(encoded, "exitCode", failure->exit_code);
    member_put_nonzero(encoded, "at", failure->at);
    member_put_flag(encoded, "infrastructure", failure->infrastructure);
    return encoded;
}

struct pod_failure pod_failure_decode(const json_t *encoded)
{
    if (!encoded)
        return (struct pod_failure){0};
    struct pod_failure failure = {.exit_code = tree_integer(encoded, 0, "exitCode"),
                                  .at = tree_integer(encoded, 0, "at"),
                                  .infrastructure = tree_is_true(encoded, "infrastructure")};
    for (size_t index = 0; index < COUNT_OF(kind_names); index++)
        if (text_equal(tree_string(encoded, "type"), kind_names[index]))
            failure.kind = (enum pod_failure_kind)index;
    STORE(failure.pod, tree_string(encoded, "pod"));
    STORE(failure.node, tree_string(encoded, "node"));
    STORE(failure.container, tree_string(encoded, "container"));
    STORE(failure.reason, tree_string(encoded, "reason"));
    STORE(failure.message, tree_string(encoded, "message"));
    return failure;
}

char *pod_failure_describe(const struct pod_failure *failure)
{
    struct buffer text = {0};
    buffer_format(&text, "pod %s on node %s ", failure->pod, failure->node);
    if (failure->kind == POD_FAILURE_TOLD_TO_END && failure->exit_code == EXIT_TERMINATED)
        buffer_format(&text, "exited with code %d, as if deleted or told to end", EXIT_TERMINATED);
    else if (failure->kind == POD_FAILURE_TOLD_TO_END)
        buffer_append_text(&text, "was deleted or told to end");
    else if (failure->kind == POD_FAILURE_NODE)
        buffer_append_text(&text, "lost its node");
    else if (failure->exit_code != 0)
        buffer_format(&text, "exited with code %" PRId64, failure->exit_code);
    else
        buffer_append_text(&text, "was ended by its cluster");
    if (*failure->reason && !text_equal(failure->reason, "Error"))
        buffer_format(&text, " (%s)", failure->reason);
    if (*failure->message)
        buffer_format(&text, ": %s", failure->message);
    return buffer_take(&text);
}
