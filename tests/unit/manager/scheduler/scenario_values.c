/* Makes the scheduler's inputs from short texts and from their encoded forms. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"
#include "tests/unit/manager/scheduler/scenario.h"

json_t *scenario_amounts(const char *text)
{
    SCOPED_FREE char *copy = text_copy(text);
    json_t *amounts = json_object();
    for (char *rest = text_equal(copy, "-") ? NULL : copy; rest;) {
        char *value = strsep(&rest, ",");
        const char *name = strsep(&value, "=");
        tree_set_string(amounts, value, text_equal(name, "gpu") ? "nvidia.com/gpu" : name);
    }
    return amounts;
}

json_t *scenario_shape(const char *queue, int priority, int pods, const char *amounts)
{
    json_t *shape = test_json("{'kind':'test/v1/Task','namespace':'ml','queue':'%s','podSets':"
                              "[{'name':'main','count':%d,'minCount':%d}]}",
                              queue, pods, pods);
    tree_set(json_array_get(tree_get(shape, "podSets"), 0), scenario_amounts(amounts), "requests");
    if (priority)
        tree_set(shape, json_sprintf("p%d", priority), "workloadPriorityClass");
    return shape;
}

int scenario_scaled(int quick, int full)
{
    return text_equal(getenv("FERRY_SCALE"), "full") ? full : quick;
}

int64_t scenario_setting(const char *name, int64_t fallback)
{
    int64_t value;
    return getenv(name) && text_to_integer(getenv(name), &value) ? value : fallback;
}

double scenario_milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* From encoded forms */

struct scheduler_shape *scenario_create_shape(struct scheduler *scheduler, const json_t *shape)
{
    SCOPED(shape_release) struct shape decoded = shape_decode(shape);
    return scheduler_shape_create(scheduler, &decoded);
}

json_t *scenario_explain_shape(struct scheduler *scheduler, const json_t *shape, int64_t now)
{
    SCOPED(shape_release) struct shape decoded = shape_decode(shape);
    SCOPED_FREE char *summary = NULL;
    bool hopeless = scheduler_shape_is_hopeless(scheduler, &decoded, NULL, now, &summary);
    json_t *answer = scheduler_explain_shape(scheduler, &decoded, (struct run_terms){0}, NULL, now);
    assert_int_equal(hopeless, text_equal(tree_string(answer, "verdict"), "Never"));
    if (hopeless)
        assert_string_equal(summary, tree_string(answer, "summary"));
    return answer;
}

struct scheduler_attempt *scenario_add_attempt(struct scheduler *scheduler, const json_t *placement,
                                               int64_t job_id)
{
    SCOPED(placement_release) struct placement decoded = placement_decode(placement);
    return scheduler_attempt_add(scheduler, &decoded, job_id, 0);
}

void scenario_set_pods(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                       const json_t *pods)
{
    SCOPED_FREE struct pod_group *groups =
        memory_allocate_array(json_array_size(pods) + 1, sizeof(*groups));
    size_t count = 0;
    TREE_EACH_ITEM (pod, pods)
        if (!text_equal(tree_string(pod, "phase"), "Failed"))
            groups[count++] = (struct pod_group){(char *)tree_string(pod, "podSet"),
                                                 (char *)tree_string(pod, "node"),
                                                 requests_decode(tree_get(pod, "requests")), 1};
    scheduler_attempt_set_pods(scheduler, attempt, groups, count);
    while (count > 0)
        requests_release(&groups[--count].requests);
}

void scenario_set_node(struct scheduler *scheduler, const char *cluster, const json_t *node)
{
    SCOPED(node_report_release) struct node_report decoded = node_report_decode(node);
    scheduler_set_node(scheduler, cluster, &decoded);
}

void scenario_describe_cluster(struct scheduler *scheduler, const char *cluster,
                               const json_t *description)
{
    SCOPED(cluster_report_release)
    struct cluster_report decoded = cluster_report_decode(description);
    scheduler_describe_cluster(scheduler, cluster, &decoded);
}
