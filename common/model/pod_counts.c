#include "common/model/pod_counts.h"

#include <stdlib.h>

#include "common/base/text.h"

bool pod_counts_is_live(const json_t *pod)
{
    const char *phase = tree_string(pod, "phase");
    return !text_equal(phase, "Succeeded") && !text_equal(phase, "Failed");
}

bool pod_counts_is_under_way(const json_t *pod)
{
    return pod_counts_is_live(pod) && !pod_counts_is_waiting(pod) &&
           !tree_is_true(pod, "terminating");
}

static bool is_init(const json_t *pod, size_t index)
{
    return (int64_t)(json_array_size(tree_get(pod, "containers")) - index) <=
           tree_integer(pod, 0, "initContainers");
}

static bool has_started(const json_t *pod, const json_t *name)
{
    const json_t *run = tree_get(pod, "runs", tree_as_string(name));
    return tree_get(run, "startedAt") || tree_get(run, "previous");
}

const char *pod_counts_init_container(const json_t *pod)
{
    const char *latest = NULL;
    TREE_EACH_ITEM (name, tree_get(pod, "containers")) {
        if (!has_started(pod, name))
            continue;
        if (!is_init(pod, name_index))
            return NULL;
        latest = tree_as_string(name);
    }
    return latest;
}

bool pod_counts_is_past_init(const json_t *pod, const char *container)
{
    bool is_initialized = false;
    TREE_EACH_ITEM (name, tree_get(pod, "containers")) {
        if (!is_init(pod, name_index))
            is_initialized |= has_started(pod, name);
        else if (text_equal(tree_as_string(name), container))
            return is_initialized;
    }
    return false;
}

bool pod_counts_is_waiting(const json_t *pod)
{
    return !*tree_string(pod, "node") && text_equal(tree_string(pod, "phase"), "Pending");
}

static void count_one(json_t *counts, const char *key)
{
    tree_set(counts, json_integer(tree_integer(counts, 0, key) + 1), key);
}

json_t *pod_counts_by_set(const json_t *pods)
{
    json_t *sets = json_object();
    TREE_EACH_ITEM (pod, pods) {
        json_t *set = tree_ensure(sets, tree_string(pod, "podSet"));
        if (*tree_string(pod, "node"))
            count_one(set, "bound");
        else if (pod_counts_is_waiting(pod))
            count_one(set, "waiting");
    }
    return sets;
}

json_t *pod_counts_by_node(const json_t *pods)
{
    json_t *room = json_array();
    json_auto_t *groups = json_object();
    TREE_EACH_ITEM (pod, pods) {
        if (!*tree_string(pod, "node") || !pod_counts_is_live(pod))
            continue;
        json_auto_t *group = json_pack("{ss sO*}", "podSet", tree_string(pod, "podSet"), "requests",
                                       tree_get(pod, "requests"));
        SCOPED_FREE char *key = tree_dump_canonical(group);
        if (!tree_get(groups, key)) {
            json_object_set(groups, key, group);
            json_array_append(room, group);
        }
        count_one(tree_ensure(groups, key, "nodes"), tree_string(pod, "node"));
    }
    return room;
}
