#include "adapters/steering.h"

#include <string.h>
#include <sys/param.h>

#include "adapters/paths.h"

#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"
#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

enum {
    /* The greatest. kube-scheduler counts node affinity twice, and a node's emptiness once. */
    WEIGHT = 100,
    /* Bytes in all of a job's templates. Each pod has a copy of its own template's share. */
    PREFERRED_BUDGET = 32 * 1024,
    BARRED_BUDGET = 64 * 1024,
    /* What JSON puts around each name. */
    VALUE_BYTES = sizeof "\"\"," - 1,
    REQUIREMENT_BYTES = sizeof "{'key':'metadata.name','operator':'NotIn','values':['']}," - 1,
};

/* The first names that fit. An API server would refuse the job for one that is malformed. */
static json_t *take_names(const json_t *names, enum name_form form, size_t overhead, size_t budget)
{
    json_t *taken = json_array();
    TREE_EACH_ITEM (item, names) {
        const char *name = tree_as_string(item);
        if (!*name || name_fault(form, name))
            continue;
        if (strlen(name) + overhead > budget)
            break;
        budget -= strlen(name) + overhead;
        json_array_append(taken, item);
    }
    return taken;
}

static void prefer(json_t *affinity, const json_t *hosts, size_t budget)
{
    json_auto_t *values = take_names(hosts, NAME_LABEL_VALUE, VALUE_BYTES, budget);
    if (json_array_size(values) == 0)
        return;
    json_array_append_new(path_ensure_array(tree_ensure(affinity, "nodeAffinity"), PREFERRED),
                          json_pack("{s:i, s:{s:[{s:s, s:s, s:O}]}}", "weight", WEIGHT,
                                    "preference", "matchExpressions", "key",
                                    "kubernetes.io/hostname", "operator", "In", "values", values));
}

/* A requirement on a field may have only one value. */
static void bar_from_term(json_t *term, const json_t *nodes)
{
    TREE_EACH_ITEM (node, nodes)
        json_array_append_new(path_ensure_array(term, "matchFields"),
                              json_pack("{s:s, s:s, s:[O]}", "key", "metadata.name", "operator",
                                        "NotIn", "values", node));
}

/* A node need match only one term. An empty term matches none, and must stay so. */
static void bar(json_t *affinity, const json_t *barred, size_t budget)
{
    const json_t *terms = tree_get(affinity, "nodeAffinity", REQUIRED, "nodeSelectorTerms");
    json_auto_t *nodes = take_names(barred, NAME_DNS_SUBDOMAIN, REQUIREMENT_BYTES,
                                    budget / MAX(1, json_array_size(terms)));
    TREE_EACH_ITEM (term, terms)
        if (json_array_size(tree_get(term, "matchExpressions")) > 0 ||
            json_array_size(tree_get(term, "matchFields")) > 0)
            bar_from_term(term, nodes);
    if (json_array_size(terms) > 0 || json_array_size(nodes) == 0)
        return;
    json_t *term = json_object();
    bar_from_term(term, nodes);
    tree_set(affinity, json_pack("[o]", term), "nodeAffinity", REQUIRED, "nodeSelectorTerms");
}

void steering_apply(const struct adapter *adapter, const struct pod_sets *sets,
                    const struct steering *steering)
{
    if (!steering->preferred && !steering->barred)
        return;
    POD_SETS_EACH (set, sets) {
        const json_t *own = tree_get(set->template, "spec", "affinity");
        /* No scheduler sees a pod that names its node, and a kubelet fails one that is barred. */
        if (*tree_string(set->template, "spec", "nodeName") ||
            (adapter->may_refuse_affinity && json_object_size(own) == 0))
            continue;
        json_auto_t *affinity = json_is_object(own) ? json_deep_copy(own) : json_object();
        prefer(affinity, tree_get(steering->preferred, set->name), PREFERRED_BUDGET / sets->count);
        bar(affinity, steering->barred, BARRED_BUDGET / sets->count);
        if (json_object_size(affinity) > 0)
            tree_set(set->template, TAKE(affinity), "spec", "affinity");
    }
}
