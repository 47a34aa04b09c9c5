#include "tests/simulation/cluster/binding.h"

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/world/account.h"
#include "tests/unit/support.h"

enum {
    MORE_THAN_ANY_ROOM = 1000
};

static int64_t free_cpu(struct storage *storage, const json_t *node)
{
    int64_t cpu = 0;
    assert_true(text_to_integer(tree_string(node, "status", "allocatable", "cpu"), &cpu));
    MAP_EACH (json_t, pod, storage_objects(storage, "pods"))
        if (pods_is_live(pod) && text_equal(pods_node_of(pod), storage_name_of(node)))
            cpu -= pods_cpu_of(pod);
    return cpu;
}

static bool matches(const json_t *terms, const json_t *node)
{
    return selector_matches_node(terms, storage_name_of(node),
                                 tree_get(node, "metadata", "labels"));
}

/* Negative if the pod cannot go there. */
static int64_t score(struct storage *storage, const json_t *pod, const json_t *node)
{
    const json_t *affinity = tree_get(pod, "spec", "affinity", "nodeAffinity");
    int64_t points = free_cpu(storage, node) - pods_cpu_of(pod);
    if (points < 0 ||
        selector_untolerated_taint(tree_get(node, "spec", "taints"),
                                   tree_get(pod, "spec", "tolerations")) ||
        !matches(tree_get(affinity, "requiredDuringSchedulingIgnoredDuringExecution",
                          "nodeSelectorTerms"),
                 node))
        return -1;
    TREE_EACH_ITEM (term, tree_get(affinity, "preferredDuringSchedulingIgnoredDuringExecution")) {
        json_auto_t *terms = json_pack("[O]", tree_get(term, "preference"));
        points += matches(terms, node) ? MORE_THAN_ANY_ROOM * tree_integer(term, 0, "weight") : 0;
    }
    return points;
}

static void bind_pod(struct storage *storage, const json_t *pod)
{
    const json_t *best = NULL;
    int64_t most = -1;
    MAP_EACH (json_t, node, storage_objects(storage, "nodes")) {
        int64_t points = score(storage, pod, node);
        if (points > most) {
            best = node;
            most = points;
        }
    }
    if (most >= MORE_THAN_ANY_ROOM)
        account_count("pods bound where they were steered");
    json_t *changed = json_deep_copy(pod);
    tree_set_string(changed, best ? storage_name_of(best) : NULL, "spec", "nodeName");
    tree_set(changed,
             test_json("[{'type': 'PodScheduled', %s}]",
                       best ? "'status': 'True'"
                            : "'status': 'False', 'reason': 'Unschedulable',"
                              " 'message': 'Insufficient cpu'"),
             "status", "conditions");
    storage_put(storage, "pods", changed);
}

void binding_place_pods(struct storage *storage)
{
    MAP_EACH (json_t, pod, storage_objects(storage, "pods"))
        if (!*pods_node_of(pod) && !storage_is_deleting(pod))
            bind_pod(storage, pod);
}
