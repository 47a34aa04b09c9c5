#include "manager/scheduler/fit/needs.h"

#include "common/base/text.h"

bool needs_is_met(const struct capacity *cluster, const char *namespace, const struct need *need)
{
    const json_t *namespaces = tree_get(capacity_facts(cluster)->description.objects, need->kind);
    const json_t *names = tree_get(namespaces, namespace);
    if (!names && !tree_get(namespaces, "*"))
        return true;
    for (size_t i = 0; i < need->exempt_cluster_count; i++)
        if (text_equal(need->exempt_clusters[i], capacity_name(cluster)))
            return true;
    bool has_its_own = tree_get(names, need->name) != NULL;
    return need->copied ? !has_its_own : has_its_own || need->optional;
}
