#include "worker-agent/backend/pod_spec.h"

#include "common/base/text.h"
#include "common/model/marks.h"

json_t *pod_spec_report(const json_t *pod)
{
    const char *first = tree_string(pod, "metadata", "annotations", ANNOTATION_DEFAULT_CONTAINER);
    const json_t *init_containers = tree_get(pod, "spec", "initContainers");
    json_t *names = json_array();
    TREE_EACH_ITEM (container, tree_get(pod, "spec", "containers")) {
        size_t place = text_equal(tree_string(container, "name"), first) ? 0 : container_index;
        json_array_insert(names, place, tree_get(container, "name"));
    }
    TREE_EACH_ITEM (container, init_containers)
        json_array_append(names, tree_get(container, "name"));
    json_t *report =
        json_pack("{ss ss so}", "name", tree_string(pod, "metadata", "name"), "podSet",
                  tree_string(pod, "metadata", "labels", LABEL_POD_SET), "containers", names);
    if (json_array_size(init_containers) > 0)
        tree_set(report, json_integer((json_int_t)json_array_size(init_containers)),
                 "initContainers");
    return report;
}
