#include "adapters/workload.h"

#include "adapters/limit_ranges.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"

static json_t *copy_around_templates(json_t *value, const struct pod_sets *sets)
{
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    POD_SETS_EACH (set, sets)
        if (value == set->template)
            return pod_template_copy(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    TREE_EACH_MEMBER (key, member, value)
        json_object_set_new_nocheck(copy, key, copy_around_templates(member, sets));
    TREE_EACH_ITEM (item, value)
        json_array_append_new(copy, copy_around_templates(item, sets));
    return copy;
}

json_t *workload_copy_job(const struct adapter *adapter, const json_t *job)
{
    struct pod_sets sets;
    sets.count = 0;
    sets.elastic = false;
    if (!adapter->operations->render)
        adapter->operations->pod_sets(adapter, job, &sets);
    json_t *copy = json_object();
    TREE_EACH_MEMBER (key, value, job) {
        /* Nothing edits what lies inside the metadata, which managedFields can make large. */
        if (text_equal(key, "metadata"))
            tree_set(copy, json_copy(value), key);
        else if (!text_equal(key, "status"))
            tree_set(copy, copy_around_templates(value, &sets), key);
    }
    return copy;
}

json_t *workload_prepare(const struct adapter *adapter, json_t *copy, const json_t *related,
                         struct pod_sets *sets, struct error *error)
{
    const struct adapter_operations *operations = adapter->operations;
    if (operations->complete)
        operations->complete(copy);
    json_auto_t *workload =
        operations->render ? operations->render(copy, related, error) : json_incref(copy);
    if (!workload)
        return NULL;
    sets->count = 0;
    sets->elastic = false;
    operations->pod_sets(adapter, workload, sets);
    if (pod_sets_check(sets, error) < 0)
        return NULL;
    pod_sets_bound_growth(sets);
    POD_SETS_EACH (set, sets)
        if (limit_ranges_apply(set, related, error) < 0)
            return NULL;
    return TAKE(workload);
}

json_t *workload_read(const struct adapter *adapter, const json_t *job, const json_t *related,
                      struct pod_sets *sets, struct error *error)
{
    const struct adapter_operations *operations = adapter->operations;
    bool is_edited = operations->complete || (!operations->render && json_array_size(related) > 0);
    json_auto_t *copy = is_edited ? workload_copy_job(adapter, job) : json_incref((json_t *)job);
    return workload_prepare(adapter, copy, related, sets, error);
}

json_t *workload_pod_template(const struct adapter *adapter, const json_t *workload,
                              const struct pod_set *set, const json_t *related, struct error *error)
{
    if (!adapter->operations->add_to_pod)
        return json_incref(set->template);
    json_auto_t *template = pod_template_copy(set->template);
    adapter->operations->add_to_pod(adapter, workload, set, template);
    struct pod_set made = *set;
    made.template = template;
    return limit_ranges_apply(&made, related, error) < 0 ? NULL : TAKE(template);
}
