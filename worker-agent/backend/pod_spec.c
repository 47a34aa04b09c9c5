#include "worker-agent/backend/pod_spec.h"

#include "common/base/text.h"
#include "common/model/marks.h"

struct pod_status pod_spec_report(const json_t *pod)
{
    struct pod_status report = {
        .name = text_copy(tree_string(pod, "metadata", "name")),
        .pod_set = text_copy(tree_string(pod, "metadata", "labels", LABEL_POD_SET))};
    const json_t *containers = tree_get(pod, "spec", "containers");
    const json_t *chosen =
        tree_find(containers, "name",
                  tree_string(pod, "metadata", "annotations", ANNOTATION_DEFAULT_CONTAINER));
    if (chosen)
        pod_status_add_container(&report, tree_string(chosen, "name"), false);
    TREE_EACH_ITEM (container, containers)
        if (container != chosen)
            pod_status_add_container(&report, tree_string(container, "name"), false);
    TREE_EACH_ITEM (container, tree_get(pod, "spec", "initContainers"))
        pod_status_add_container(&report, tree_string(container, "name"), true);
    return report;
}
