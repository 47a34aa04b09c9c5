#include "worker-agent/pod_overflow.h"

#include "common/base/text.h"
#include "common/model/pod_counts.h"

enum {
    SAMPLE_LIMIT = 1000,
    /* Of any one sort of trouble, so that it hides neither the others nor the first ranks. */
    TROUBLED_LIMIT = 200
};

static void drop_runs(json_t *attempt)
{
    json_t *pods = json_array();
    TREE_EACH_ITEM (pod, tree_get(attempt, "pods")) {
        json_t *shorter = json_copy(pod);
        json_object_del(shorter, "runs");
        json_array_append_new(pods, shorter);
    }
    tree_set(attempt, pods, "pods");
}

enum trouble {
    TROUBLE_FAILED,
    TROUBLE_WAITING,
    TROUBLE_OTHER,
    TROUBLE_NONE
};

static enum trouble trouble_of(const json_t *pod)
{
    if (tree_is_true(pod, "disrupted") || tree_get(pod, "nodeProblem") ||
        (tree_integer(pod, 0, "exitCode") != 0 && !tree_is_true(pod, "terminating")))
        return TROUBLE_FAILED;
    if (pod_counts_is_waiting(pod))
        return TROUBLE_WAITING;
    return *tree_string(pod, "message") ? TROUBLE_OTHER : TROUBLE_NONE;
}

static void count_pods(json_t *attempt)
{
    const json_t *pods = tree_get(attempt, "pods");
    json_t *sample = json_array();
    size_t seen[TROUBLE_NONE + 1] = {0};
    size_t others = 0;
    TREE_EACH_ITEM (pod, pods) {
        enum trouble trouble = trouble_of(pod);
        if ((trouble != TROUBLE_NONE && seen[trouble]++ < TROUBLED_LIMIT) ||
            others++ < SAMPLE_LIMIT - TROUBLE_NONE * TROUBLED_LIMIT)
            json_array_append(sample, pod);
    }
    tree_set(attempt,
             json_pack("{sI so so}", "total", (json_int_t)json_array_size(pods), "sets",
                       pod_counts_by_set(pods), "room", pod_counts_by_node(pods)),
             "podCounts");
    tree_set(attempt, sample, "somePods");
    tree_remove(attempt, "pods");
}

static void drop_sample(json_t *attempt)
{
    tree_remove(attempt, "somePods");
}

static void drop_room(json_t *attempt)
{
    tree_remove(attempt, "podCounts", "room");
}

void pod_overflow_append(struct buffer *body, json_t *attempt, size_t limit)
{
    static void (*const steps[])(json_t *) = {drop_runs, count_pods, drop_sample, drop_room};
    size_t start = body->length;
    tree_append(body, attempt);
    /* The backend may share the report with its own state. */
    json_auto_t *shorter = body->length - start > limit ? json_copy(attempt) : NULL;
    for (size_t step = 0; step < COUNT_OF(steps) && body->length - start > limit; step++) {
        steps[step](shorter);
        buffer_truncate(body, start);
        tree_append(body, shorter);
    }
}
