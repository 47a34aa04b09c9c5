/* What a model cluster does about jobs. Each is the work of one controller. */
#pragma once

#include "tests/simulation/cluster/storage.h"

/* The Job controller, for Jobs of one pod that are not retried. */
void operators_run_jobs(struct storage *storage);
/* The Training Operator. A PyTorchJob succeeds with its master, and fails with any pod. Its other
 * pods are left running. */
void operators_run_pytorch_jobs(struct storage *storage);
/* The garbage collector, which deletes the pods whose job has gone. */
void operators_collect_garbage(struct storage *storage);
