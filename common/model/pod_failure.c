#include "common/model/pod_failure.h"

#include <inttypes.h>
#include <signal.h>

#include "common/base/text.h"
#include "common/model/pod_counts.h"

enum {
    EXIT_TERMINATED = 128 + SIGTERM
};

static const char *const kind_names[] = {"", "toldToEnd", "node", "fault"};

#define STORE(field, text) text_store(field, sizeof(field), text)

static struct pod_failure failure_of(const json_t *pod, enum pod_failure_kind kind,
                                     const char *reason, const char *message)
{
    struct pod_failure failure = {.kind = kind};
    STORE(failure.pod, tree_string(pod, "name"));
    STORE(failure.node, tree_string(pod, "node"));
    STORE(failure.reason, reason);
    STORE(failure.message, message);
    return failure;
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
        replaces = other->at > 0 && other->at < first->at;
    else
        replaces = first->kind <= POD_FAILURE_TOLD_TO_END;
    if (!replaces)
        return;
    bool keeps_its_place = first->kind == POD_FAILURE_NODE;
    *first = *other;
    if (keeps_its_place)
        first->at = 0;
}

/* `end` has the `exitCode`: a run, or the pod itself. */
static void note_exit(struct pod_failure *first, const json_t *pod, const json_t *end,
                      const char *container, const char *reason, bool was_told)
{
    int64_t code = tree_integer(end, 0, "exitCode");
    if (code == 0)
        return;
    was_told |= code == EXIT_TERMINATED;
    bool explains = !was_told && !tree_is_true(pod, "waiting") &&
                    code == tree_integer(pod, 0, "exitCode") && !tree_is_true(pod, "terminating");
    struct pod_failure failure =
        failure_of(pod, was_told ? POD_FAILURE_TOLD_TO_END : POD_FAILURE_FAULT, reason,
                   explains ? tree_string(pod, "message") : "");
    STORE(failure.container, container);
    failure.exit_code = code;
    failure.at = tree_integer(end, 0, "endedAt");
    pod_failure_merge(first, &failure);
}

static void note_exits(struct pod_failure *first, const json_t *pod, bool was_told)
{
    const json_t *runs = tree_get(pod, "runs");
    bool has_succeeded = text_equal(tree_string(pod, "phase"), "Succeeded");
    TREE_EACH_MEMBER (container, run, runs) {
        const json_t *previous = tree_get(run, "previous");
        /* A kubelet makes this run up for a container that it has removed. */
        bool is_made_up = text_equal(tree_string(previous, "reason"), "ContainerStatusUnknown");
        note_exit(first, pod, previous, container, tree_string(previous, "reason"),
                  was_told && is_made_up);
        /* A sidecar that crashes is restarted, so its last end is from being killed with its pod.
         */
        if (!has_succeeded && !pod_counts_is_past_init(pod, container))
            note_exit(first, pod, run, container, tree_string(run, "reason"), was_told);
    }
    if (!runs && !has_succeeded)
        note_exit(first, pod, pod, tree_string(pod, "container"), tree_string(pod, "exitReason"),
                  was_told);
}

void pod_failure_note(struct pod_failure *first, const json_t *pod)
{
    if (!*tree_string(pod, "node"))
        return;
    const char *reason = tree_string(pod, "reason");
    const char *node_problem = tree_string(pod, "nodeProblem");
    bool was_told = tree_is_true(pod, "terminating") || text_equal(reason, "Stopped");
    bool has_failed = text_equal(tree_string(pod, "phase"), "Failed");
    if (first->kind == POD_FAILURE_NODE && text_equal(first->pod, tree_string(pod, "name")) &&
        text_equal(first->node, tree_string(pod, "node")) && !*node_problem && !was_told &&
        !has_failed)
        *first = (struct pod_failure){0};

    note_exits(first, pod, was_told);
    struct pod_failure whole = {0};
    if (tree_is_true(pod, "disrupted") ||
        (has_failed && !was_told && tree_integer(pod, 0, "exitCode") == 0))
        whole = failure_of(pod, POD_FAILURE_FAULT, reason, tree_string(pod, "message"));
    else if (*node_problem)
        whole = failure_of(pod, POD_FAILURE_NODE, node_problem, "");
    else if (was_told)
        whole = failure_of(pod, POD_FAILURE_TOLD_TO_END, "", "");
    pod_failure_merge(first, &whole);
}

static void set_text(json_t *encoded, const char *member, const char *text)
{
    if (*text)
        tree_set_string(encoded, text, member);
}

json_t *pod_failure_encode(const struct pod_failure *failure)
{
    if (failure->kind == POD_FAILURE_NONE)
        return NULL;
    json_t *encoded = json_pack("{ss}", "type", kind_names[failure->kind]);
    set_text(encoded, "pod", failure->pod);
    set_text(encoded, "node", failure->node);
    set_text(encoded, "container", failure->container);
    set_text(encoded, "reason", failure->reason);
    set_text(encoded, "message", failure->message);
    tree_set(encoded, failure->exit_code ? json_integer(failure->exit_code) : NULL, "exitCode");
    tree_set(encoded, failure->at ? json_integer(failure->at) : NULL, "at");
    return encoded;
}

struct pod_failure pod_failure_decode(const json_t *encoded)
{
    struct pod_failure failure = {.exit_code = tree_integer(encoded, 0, "exitCode"),
                                  .at = tree_integer(encoded, 0, "at")};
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
