/* Each term is settled here for the job's own pods. What is left of it for other jobs' pods is kept
 * without the job's name, so that jobs which differ only in that have one shape. A term whose
 * effect cannot be foreseen is left to the worker's scheduler. */
#include "adapters/anti_affinity.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/pod_labels.h"
#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/members.h"
#include "common/model/separation.h"

enum {
    /* Of a set's terms and labels, as text. They go into every record of its placement. */
    LONGEST_FOR_OTHERS = 4096
};

_Static_assert((int)POD_SET_LIMIT <= (int)SEPARATION_SET_LIMIT, "each pod set needs a bit");

struct job_pods {
    const struct pod_sets *sets;
    char *namespace;
    struct pod_labels labels[POD_SET_LIMIT];
};

static const json_t *required_terms(const struct pod_set *set)
{
    return tree_get(set->template, "spec", "affinity", "podAntiAffinity",
                    "requiredDuringSchedulingIgnoredDuringExecution");
}

static bool is_selector(const json_t *selector)
{
    struct error ignored;
    return json_is_object(selector) && selector_validate(selector, "", &ignored) == 0;
}

static void require(json_t *requirements, const char *key, const char *relation, json_t *value)
{
    json_array_append_new(
        requirements, json_pack("{ss ss s[O]}", "key", key, "operator", relation, "values", value));
}

static json_t *list_requirements(const json_t *selector)
{
    json_t *requirements = json_array();
    const json_t *wanted = tree_get(selector, "matchLabels");
    SCOPED_FREE const char **keys = tree_sorted_keys(wanted);
    for (const char **key = keys; *key; key++)
        require(requirements, *key, "In", json_object_get(wanted, *key));
    TREE_EACH_ITEM (requirement, tree_get(selector, "matchExpressions"))
        json_array_append_new(requirements, json_deep_copy(requirement));
    return requirements;
}

/* An API server adds the pod's own values of these keys to the selector. False if those vary. */
static bool require_keys(json_t *requirements, const json_t *keys, const char *relation,
                         const struct pod_labels *labels)
{
    TREE_EACH_ITEM (item, keys) {
        const char *key = tree_as_string(item);
        if (pod_labels_scope(labels, key) == POD_LABEL_VARYING)
            return false;
        if (tree_get(labels->values, key))
            require(requirements, key, relation, tree_get(labels->values, key));
    }
    return true;
}

static bool has_relation(const json_t *requirement, const char *relation)
{
    return text_equal(tree_string(requirement, "operator"), relation);
}

/* Of a namespace's labels, only the one with its name is known. */
static bool selects_by_name(const json_t *selector)
{
    json_auto_t *requirements = is_selector(selector) ? list_requirements(selector) : NULL;
    TREE_EACH_ITEM (requirement, requirements)
        if (!text_equal(tree_string(requirement, "key"), LABEL_NAMESPACE_NAME))
            return false;
    return requirements != NULL;
}

/* In the form of struct separation, with a selector of only matchExpressions; or NULL. */
static json_t *read_term(const json_t *written, const struct pod_labels *labels)
{
    const json_t *selector = tree_get(written, "labelSelector");
    if (!text_equal(tree_string(written, "topologyKey"), "kubernetes.io/hostname") ||
        !is_selector(selector))
        return NULL;
    json_auto_t *requirements = list_requirements(selector);
    if (!require_keys(requirements, tree_get(written, "matchLabelKeys"), "In", labels) ||
        !require_keys(requirements, tree_get(written, "mismatchLabelKeys"), "NotIn", labels))
        return NULL;
    TREE_EACH_ITEM (requirement, requirements)
        if (has_relation(requirement, "NotIn") &&
            pod_labels_scope(labels, tree_string(requirement, "key")) == POD_LABEL_VARYING)
            return NULL;
    json_auto_t *term = json_pack("{s{sO}}", "labelSelector", "matchExpressions", requirements);
    const json_t *listed = tree_get(written, "namespaces");
    const json_t *chosen = tree_get(written, "namespaceSelector");
    if (json_array_size(listed) > 0)
        member_put(term, "namespaces", json_deep_copy(listed));
    if (selects_by_name(chosen))
        member_put(term, "namespaceSelector", json_deep_copy(chosen));
    else if (json_is_object(chosen) && json_array_size(listed) == 0)
        return NULL;
    return TAKE(term);
}

static uint32_t select_own_sets(const struct job_pods *pods, json_t *terms)
{
    const struct separation separation = {.terms = terms, .namespace = pods->namespace};
    uint32_t selected = 0;
    for (size_t index = 0; index < pods->sets->count; index++)
        if (separation_repels(&separation, pods->namespace, pods->labels[index].values))
            selected |= separation_bit(index);
    return selected;
}

static bool is_common(const struct job_pods *pods, const char *key)
{
    for (size_t index = 0; index < pods->sets->count; index++)
        if (pod_labels_scope(&pods->labels[index], key) != POD_LABEL_COMMON)
            return false;
    return true;
}

/* Other jobs are taken to have none of the values that are named for a label that is not common. So
 * this is NULL for a term that asks for one, and ruling one out rules out nothing. */
static json_t *term_for_others(const struct job_pods *pods, json_t *term)
{
    json_auto_t *kept = json_array();
    TREE_EACH_ITEM (requirement, tree_get(term, "labelSelector", "matchExpressions")) {
        const char *key = tree_string(requirement, "key");
        if (json_array_size(tree_get(requirement, "values")) == 0 || is_common(pods, key))
            json_array_append(kept, requirement);
        else if (has_relation(requirement, "In"))
            return NULL;
    }
    json_t *copy = json_copy(term);
    member_put(copy, "labelSelector", json_pack("{sO}", "matchExpressions", kept));
    return copy;
}

static void read_terms(const struct job_pods *pods, size_t index, struct separation *separation)
{
    json_auto_t *terms = json_array();
    json_auto_t *for_others = json_array();
    TREE_EACH_ITEM (written, required_terms(&pods->sets->items[index])) {
        json_auto_t *term = read_term(written, &pods->labels[index]);
        if (!term)
            continue;
        json_array_append(terms, term);
        json_t *rest = term_for_others(pods, term);
        if (rest)
            json_array_append_new(for_others, rest);
    }
    separation->pod_sets |= select_own_sets(pods, terms);
    if (json_array_size(for_others) > 0)
        separation->terms = TAKE(for_others);
}

static void show_to_others(const struct job_pods *pods, size_t index, struct separation *separation)
{
    const struct pod_labels *labels = &pods->labels[index];
    json_auto_t *shown = json_deep_copy(labels->values);
    TREE_EACH_MEMBER (key, scope, labels->scopes)
        tree_set_string(shown, POD_LABEL_UNKNOWN, key);
    json_auto_t *both = json_pack("[O O*]", shown, separation->terms);
    SCOPED_FREE char *text = tree_dump(both);
    if (strlen(text) > LONGEST_FOR_OTHERS) {
        json_decref(TAKE(separation->terms));
        return;
    }
    separation->labels = TAKE(shown);
    separation->namespace = text_copy(pods->namespace);
}

void anti_affinity_describe(const struct adapter *adapter, const json_t *job,
                            const struct pod_sets *sets, struct separation *separations)
{
    size_t term_count = 0;
    POD_SETS_EACH (set, sets)
        term_count += json_array_size(required_terms(set));
    if (term_count == 0)
        return;
    SCOPED_FREE char *namespace = member_name(tree_get(job, "metadata"), "namespace");
    struct job_pods pods = {.sets = sets, .namespace = namespace};
    for (size_t index = 0; index < sets->count; index++)
        pods.labels[index] = pod_labels_foresee(adapter, job, &sets->items[index]);
    bool minds_others = false;
    for (size_t index = 0; index < sets->count; index++) {
        read_terms(&pods, index, &separations[index]);
        minds_others = minds_others || separations[index].terms;
    }
    for (size_t index = 0; index < sets->count; index++) {
        if (minds_others)
            show_to_others(&pods, index, &separations[index]);
        pod_labels_release(&pods.labels[index]);
    }
}
