#include "tests/simulation/cluster/operators/operators.h"
#include "tests/simulation/cluster/operators/parts.h"
#include "tests/simulation/cluster/pods.h"

void operators_collect_pods(struct storage *storage)
{
    MAP_EACH (json_t, pod, storage_objects(storage, "pods"))
        if (!parts_find_owner(storage, pod))
            pods_delete(storage, pod, PODS_OWN_GRACE);
}

void operators_collect_jobs(struct storage *storage)
{
    MAP_EACH (json_t, job, storage_objects(storage, "jobs"))
        if (tree_get(job, "metadata", "ownerReferences") && !parts_find_owner(storage, job))
            storage_remove(storage, "jobs", job);
}
