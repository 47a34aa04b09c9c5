/* How many processes torchrun starts in a pod. Left to itself it counts the machine's cores. */
#pragma once

#include "common/document/tree.h"

struct pod_sets;

/* For a local run: sets PET_NPROC_PER_NODE. `setting` is the job's, which may be missing. "auto",
 * "cpu" and "gpu" become the number of those that the container was given. */
void torchrun_set_processes(const json_t *setting, json_t *container);

/* The same for a PyTorchJob that is to run anywhere: writes spec.nprocPerNode, where the job has no
 * such setting and no GPUs, and one number is right for all its pods. */
void torchrun_limit_pytorch_job(json_t *job, const struct pod_sets *sets);
