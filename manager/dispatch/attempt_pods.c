#include "manager/dispatch/attempt_pods.h"

#include "common/base/text.h"
#include "common/model/pod_counts.h"
#include "common/model/pod_failure.h"
#include "common/model/worker_warnings.h"

static void replace(json_t **slot, json_t *value)
{
    json_decref(*slot);
    *slot = value;
}

json_t *attempt_pods_listed(const json_t *report)
{
    json_t *pods = tree_get(report, tree_get(report, "pods") ? "pods" : "somePods");
    return json_is_array(pods) ? pods : NULL;
}

static void forget_live_state(json_t *pod)
{
    const char *const members[] = {"requests", "waiting", "unready", "nodeProblem"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        tree_remove(pod, members[index]);
    if (tree_is_true(pod, "disrupted"))
        return;
    tree_remove(pod, "reason");
    tree_remove(pod, "message");
}

void attempt_pods_mark_ended(json_t *pod)
{
    forget_live_state(pod);
    tree_set_string(pod, "Failed", "phase");
    tree_set(pod, json_true(), "terminating");
    if (!tree_get(pod, "reason"))
        tree_set_string(pod, "Stopped", "reason");
}

static bool agree_on(const json_t *left, const json_t *right, const char *member)
{
    return tree_equal(tree_get(left, member), tree_get(right, member));
}

static void stamp(json_t *pod, const json_t *before, int64_t now)
{
    bool is_same = before && agree_on(pod, before, "createdAt") && agree_on(pod, before, "phase") &&
                   agree_on(pod, before, "restarts") && agree_on(pod, before, "waiting") &&
                   agree_on(pod, before, "terminating");
    tree_set(pod, json_integer(is_same ? tree_integer(before, now, "seenAt") : now), "seenAt");
}

/* A finished pod has had its node, whether or not it is still there to show it. */
static void count_collected(struct attempt_row *attempt, const json_t *pod)
{
    if (!text_equal(tree_string(pod, "phase"), "Succeeded") || tree_is_true(pod, "terminating") ||
        attempt->life.start_deadline == CLOCK_NEVER || attempt->life.order != ORDER_RUN)
        return;
    if (!attempt->pods_collected)
        attempt->pods_collected = json_object();
    const char *set = tree_string(pod, "podSet");
    tree_set(attempt->pods_collected,
             json_integer(tree_integer(attempt->pods_collected, 0, set) + 1), set);
}

static void take_list(struct attempt_row *attempt, const json_t *listed, bool is_whole)
{
    int64_t now = clock_now();
    json_auto_t *missing = json_object();
    TREE_EACH_ITEM (pod, attempt->pods)
        json_object_set(missing, tree_string(pod, "name"), pod);
    json_t *pods = json_array();
    TREE_EACH_ITEM (pod, listed) {
        if (!json_is_object(pod))
            continue;
        stamp(pod, tree_get(missing, tree_string(pod, "name")), now);
        json_object_del(missing, tree_string(pod, "name"));
        json_array_append(pods, pod);
    }
    /* The job's history has the pods that Ferry stopped, or else the last ones that there were. */
    bool remembers = attempt->life.cause != CAUSE_NONE ||
                     (attempt->life.order != ORDER_RUN && json_array_size(pods) == 0);
    TREE_EACH_MEMBER (name, pod, is_whole ? missing : NULL) {
        count_collected(attempt, pod);
        if (!remembers)
            continue;
        if (pod_counts_is_live(pod)) {
            attempt_pods_mark_ended(pod);
            stamp(pod, NULL, now);
        }
        tree_set(pod, json_true(), "gone");
        json_array_append(pods, pod);
    }
    replace(&attempt->pods, pods);
}

/* Their names still lead to their logs. */
static void doubt_list(struct attempt_row *attempt)
{
    TREE_EACH_ITEM (pod, attempt->pods) {
        if (!pod_counts_is_live(pod))
            continue;
        forget_live_state(pod);
        tree_set_string(pod, "Unknown", "phase");
    }
}

static void take_pods(struct attempt_row *attempt, const json_t *report)
{
    const char *mirror = tree_string(report, "mirror");
    json_t *counts = tree_get(report, "podCounts");
    /* A worker that was restored from a backup knows less of how the job ended than we do. */
    if (job_state_is_finished(attempt->life.progress) && !attempt->life.charged &&
        text_equal(mirror, "present") &&
        !text_equal(tree_string(report, "state"), job_state_name(attempt->life.progress)))
        return;
    if (json_is_object(counts)) {
        take_list(attempt, attempt_pods_listed(report), false);
        replace(&attempt->pod_counts, json_incref(counts));
    } else if (attempt_pods_listed(report) || text_equal(mirror, "absent") ||
               text_equal(mirror, "refused")) {
        take_list(attempt, attempt_pods_listed(report), true);
        replace(&attempt->pod_counts, NULL);
    } else if (text_equal(mirror, "present")) {
        doubt_list(attempt);
        replace(&attempt->pod_counts, json_object());
    }
}

/* The agent may remember a pod that failed and was deleted between two reports. */
static void take_failure(struct attempt_row *attempt, const json_t *report)
{
    /* Pods that Ferry stops, or that outlive a success, have not failed. */
    if (attempt->life.cause != CAUSE_NONE || !attempt->life.charged ||
        text_equal(tree_string(report, "state"), "Succeeded"))
        return;
    const json_t *pods = attempt_pods_listed(report);
    struct pod_failure first = pod_failure_decode(attempt->first_failure);
    struct pod_failure remembered = pod_failure_decode(tree_get(report, "firstFailure"));
    if (first.kind == POD_FAILURE_NODE)
        pod_failure_note(&first, tree_find(pods, "name", first.pod));
    pod_failure_merge(&first, &remembered);
    TREE_EACH_ITEM (pod, pods)
        pod_failure_note(&first, pod);
    if (first.kind != POD_FAILURE_TOLD_TO_END || !job_state_is_finished(attempt->life.progress))
        replace(&attempt->first_failure, pod_failure_encode(&first));
}

/* Events expire on the worker, so an agent that has restarted may know fewer than are stored. */
static void take_warnings(struct attempt_row *attempt, const json_t *report)
{
    if (!tree_get(report, "warnings") || !attempt->life.charged)
        return;
    SCOPED(worker_warnings_release) struct worker_warnings warnings = {0};
    worker_warnings_decode(&warnings, attempt->warnings);
    worker_warnings_decode(&warnings, tree_get(report, "warnings"));
    replace(&attempt->warnings, worker_warnings_encode(&warnings));
}

void attempt_pods_take(struct attempt_row *attempt, const json_t *report)
{
    take_pods(attempt, report);
    take_failure(attempt, report);
    take_warnings(attempt, report);
}

json_t *attempt_pods_room(const json_t *pods, const json_t *counts)
{
    if (!counts)
        return json_incref((json_t *)pods);
    json_t *room = json_array();
    TREE_EACH_ITEM (group, tree_get(counts, "room")) {
        TREE_EACH_MEMBER (node, count, tree_get(group, "nodes"))
            json_array_append_new(room, json_pack("{ss ss ss sO* sO}", "podSet",
                                                  tree_string(group, "podSet"), "node", node,
                                                  "phase", "Running", "requests",
                                                  tree_get(group, "requests"), "alike", count));
    }
    return room;
}
