/* The variables by which the pods of a Kubeflow training job find one another. */
#pragma once

#include "adapters/adapter.h"

/* Where one pod stands among the others. */
struct training_rank {
    const json_t *job;
    const struct adapter_run *run;
    bool has_leader;
    int64_t rank; /* counting through the roles in their order */
    int64_t total;
};

typedef void training_environment(const struct training_rank *rank, json_t *container);

/* NULL for a kind that cannot run locally, or is no Kubeflow training job. */
training_environment *training_environment_of(const struct adapter *adapter);
