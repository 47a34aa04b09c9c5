/* What a model cluster does about jobs. Each is the work of one controller. */
#pragma once

#include "tests/simulation/cluster/storage.h"

/* The Job controller, for Indexed Jobs and Jobs of one pod. It counts a pod that someone else
 * deletes as failed, and records an outcome only once no pod is terminating. */
void operators_run_jobs(struct storage *storage);
/* The Training Operator. A PyTorchJob succeeds with its master, or if it has none with any worker,
 * and its other pods are left running. It fails with any pod whose restartPolicy is Never. */
void operators_run_pytorch_jobs(struct storage *storage);
/* JobSet, for replicated jobs of one Job each, which may depend on the completion of others. */
void operators_run_job_sets(struct storage *storage);
/* The garbage collector, which deletes the Jobs and pods whose owner has gone. */
void operators_collect_pods(struct storage *storage);
void operators_collect_jobs(struct storage *storage);
