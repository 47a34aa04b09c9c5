#include "manager/scheduler/nodes/taints.h"

#include "common/base/text.h"
#include "common/kube/names.h"
#include "common/kube/selector.h"

static const struct condition_taint {
    const char *key;
    bool no_execute_is_tolerated; /* every pod is given that toleration */
} condition_taints[] = {
    {"node.kubernetes.io/not-ready", true},
    {"node.kubernetes.io/unreachable", true},
    {"node.kubernetes.io/unschedulable", false},
    {"node.kubernetes.io/memory-pressure", false},
    {"node.kubernetes.io/disk-pressure", false},
    {"node.kubernetes.io/pid-pressure", false},
    {"node.kubernetes.io/network-unavailable", false},
    {"node.kubernetes.io/out-of-service", false},
    {"node.cloudprovider.kubernetes.io/uninitialized", false},
    {"node.cloudprovider.kubernetes.io/shutdown", false},
};

json_t *taints_implied_toleration(const char *resource)
{
    if (!name_is_extended_resource(resource))
        return NULL;
    return json_pack("{ss ss ss}", "key", resource, "operator", "Exists", "effect", "NoSchedule");
}

json_t *taints_implied_tolerations(const struct pod_set *set)
{
    json_t *tolerations = json_array();
    for (size_t i = 0; i < set->request_count; i++)
        json_array_append_new(tolerations, taints_implied_toleration(set->requests[i].resource));
    return tolerations;
}

static enum taints_hindrance judge_untolerated(const json_t *taint)
{
    for (size_t i = 0; i < COUNT_OF(condition_taints); i++)
        if (text_equal(tree_string(taint, "key"), condition_taints[i].key))
            return condition_taints[i].no_execute_is_tolerated &&
                           text_equal(tree_string(taint, "effect"), "NoExecute")
                       ? TAINTS_NONE
                       : TAINTS_PASSING;
    return TAINTS_LASTING;
}

enum taints_hindrance taints_judge(const json_t *taints, const json_t *tolerations)
{
    enum taints_hindrance worst = TAINTS_NONE;
    TREE_EACH_ITEM (taint, taints) {
        enum taints_hindrance hindrance =
            selector_tolerates(tolerations, taint) ? TAINTS_NONE : judge_untolerated(taint);
        worst = hindrance > worst ? hindrance : worst;
    }
    return worst;
}
