/* The labels that JobSet gives its pods. */
#include <stdlib.h>

#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/job_set/job_set.h"
#include "adapters/pod_labels.h"
#include "common/base/text.h"

#define PREFIX "jobset.sigs.k8s.io/"

void job_set_label_pods(const struct adapter *adapter, const json_t *job, const struct pod_set *set,
                        struct pod_labels *labels)
{
    (void)adapter;
    const char *name = tree_string(job, "metadata", "name");
    const char *group = tree_string(set->holder, "groupName");
    pod_labels_put(labels, POD_LABEL_OWN, PREFIX "jobset-name", name);
    pod_labels_put(labels, POD_LABEL_OWN, PREFIX "jobset-uid", POD_LABEL_UNKNOWN);
    pod_labels_put(labels, POD_LABEL_COMMON, PREFIX "replicatedjob-name", set->name);
    pod_labels_put(labels, POD_LABEL_COMMON, PREFIX "group-name", *group ? group : "default");
    pod_labels_put_varying(labels, PREFIX "job-global-index");
    pod_labels_put_varying(labels, PREFIX "job-group-index");
    if (job_set_child_is_indexed(tree_get(set->holder, "template", "spec")))
        pod_labels_put_varying(labels, BATCH_JOB_INDEX);
    if (pod_sets_read_count(set->holder, "replicas", 1) > 1) {
        batch_job_label_pods(NULL, labels);
        pod_labels_put_varying(labels, PREFIX "job-index");
        pod_labels_put_varying(labels, PREFIX "job-key");
        return;
    }
    SCOPED_FREE char *child = job_set_name_child(name, set->holder, 0);
    SCOPED_FREE char *key = text_format(POD_LABEL_UNKNOWN "%s", child);
    batch_job_label_pods(child, labels);
    pod_labels_put(labels, POD_LABEL_COMMON, PREFIX "job-index", "0");
    pod_labels_put(labels, POD_LABEL_OWN, PREFIX "job-key", key);
}
