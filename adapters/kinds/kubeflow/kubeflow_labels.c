/* The labels that the Training Operator and the MPI Operator give their pods. */
#include <stdlib.h>

#include "adapters/kinds/kubeflow/kubeflow.h"
#include "adapters/pod_labels.h"
#include "common/base/text.h"

#define PREFIX "training.kubeflow.org/"

static void label_mpi_pods(const struct pod_set *set, struct pod_labels *labels)
{
    pod_labels_put(labels, POD_LABEL_COMMON, PREFIX "operator-name", "mpi-operator");
    pod_labels_put(labels, POD_LABEL_COMMON, PREFIX "job-role", set->name);
    if (set->part != POD_SET_LAUNCHER)
        pod_labels_put_varying(labels, PREFIX "replica-index");
}

void kubeflow_label_pods(const struct adapter *adapter, const json_t *job,
                         const struct pod_set *set, struct pod_labels *labels)
{
    const struct kubeflow_kind *kind = adapter->details;
    pod_labels_put(labels, POD_LABEL_OWN, PREFIX "job-name", tree_string(job, "metadata", "name"));
    if (kind->leader_launches) {
        label_mpi_pods(set, labels);
        return;
    }
    SCOPED_FREE char *controller = text_format("%s-controller", adapter->kind.singular);
    pod_labels_put(labels, POD_LABEL_COMMON, PREFIX "operator-name", controller);
    pod_labels_put(labels, POD_LABEL_COMMON, PREFIX "replica-type", set->name);
    pod_labels_put_varying(labels, PREFIX "replica-index");
    if (text_equal(set->name, "master") || text_equal(set->name, "chief"))
        pod_labels_put(labels, POD_LABEL_COMMON, PREFIX "job-role", "master");
}
