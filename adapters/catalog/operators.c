#include "adapters/operators.h"

#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/job_set/job_set.h"
#include "adapters/kinds/kubeflow/kubeflow.h"
#include "adapters/kinds/ray/ray.h"
#include "adapters/kinds/trainer/train_job.h"

#define TRAINING_OPERATOR "the CRD of Training Operator 1.9 or later"
#define KUBERAY "the CRD of KubeRay 1.3 or later"

static const struct releases {
    const struct adapter *adapter;
    const char *needs;
    bool may_ignore;
} known[] = {
    {&batch_job_adapter, "Kubernetes 1.32 or later, with the feature gate JobManagedBy on", false},
    {&pytorch_job_adapter, TRAINING_OPERATOR, false},
    {&tf_job_adapter, TRAINING_OPERATOR, false},
    {&xgboost_job_adapter, TRAINING_OPERATOR, false},
    {&paddle_job_adapter, TRAINING_OPERATOR, false},
    /* Alone among that operator's controllers, this one never reads the field. */
    {&jax_job_adapter, TRAINING_OPERATOR, true},
    {&mpi_job_adapter, "the CRD of MPI Operator 0.6 or later", false},
    {&job_set_adapter, "the CRD of JobSet 0.5 or later", false},
    /* The controller reads the field from 2.3 on. */
    {&train_job_adapter, "the CRD of Trainer 2.0 or later", true},
    {&ray_job_adapter, KUBERAY, false},
    {&ray_cluster_adapter, KUBERAY, false},
};

static const struct releases *releases_of(const struct adapter *adapter)
{
    static const struct releases defined = {NULL, "a CRD with the field that the JobKind names",
                                            false};
    for (size_t index = 0; index < COUNT_OF(known); index++)
        if (known[index].adapter == adapter)
            return &known[index];
    return &defined;
}

const char *operators_managed_by_path(const struct adapter *adapter)
{
    return adapter->managed_by ? adapter->managed_by : "";
}

const char *operators_managed_by_needs(const struct adapter *adapter)
{
    return releases_of(adapter)->needs;
}

bool operators_may_ignore_managed_by(const struct adapter *adapter)
{
    return releases_of(adapter)->may_ignore;
}
