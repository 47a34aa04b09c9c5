#include "adapters/pod_labels.h"

#include "adapters/kind.h"
#include "common/model/marks.h"

struct pod_labels pod_labels_foresee(const struct adapter *adapter, const json_t *job,
                                     const struct pod_set *set)
{
    struct pod_labels labels = {json_object(), json_object()};
    json_object_update(labels.values, tree_get(set->template, "metadata", "labels"));
    tree_remove(labels.values, LABEL_QUEUE);
    pod_labels_put(&labels, POD_LABEL_COMMON, LABEL_POD_SET, set->name);
    pod_labels_put(&labels, POD_LABEL_COMMON, LABEL_MANAGER, POD_LABEL_UNKNOWN);
    pod_labels_put(&labels, POD_LABEL_OWN, LABEL_ATTEMPT, POD_LABEL_UNKNOWN);
    pod_labels_put(&labels, POD_LABEL_OWN, LABEL_ORIGIN_UID, POD_LABEL_UNKNOWN);
    if (adapter->operations->label_pods)
        adapter->operations->label_pods(adapter, job, set, &labels);
    return labels;
}

void pod_labels_release(struct pod_labels *labels)
{
    json_decref(TAKE(labels->values));
    json_decref(TAKE(labels->scopes));
}

void pod_labels_put(struct pod_labels *labels, enum pod_label_scope scope, const char *key,
                    const char *value)
{
    tree_set_string(labels->values, value, key);
    tree_set(labels->scopes, scope == POD_LABEL_COMMON ? NULL : json_integer(scope), key);
}

void pod_labels_put_varying(struct pod_labels *labels, const char *key)
{
    pod_labels_put(labels, POD_LABEL_VARYING, key, POD_LABEL_UNKNOWN);
}

enum pod_label_scope pod_labels_scope(const struct pod_labels *labels, const char *key)
{
    return (enum pod_label_scope)tree_integer(labels->scopes, POD_LABEL_COMMON, key);
}
