#include "adapters/lineage.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/kinds/ray/ray.h"
#include "adapters/kinds/serving/serving.h"
#include "adapters/served_pods.h"
#include "common/base/text.h"

enum {
    /* Some releases of KubeRay cut the front off a longer name. */
    LONGEST_RAY_CLUSTER_NAME = 50,
    /* Kubernetes cuts a Deployment's name so that its ReplicaSet's is no longer than this. */
    LONGEST_REPLICA_SET_NAME = 253
};

struct lineage {
    char *owner_group, *owner_kind, *owner_name; /* "" for none */
    json_t *name_labels;                         /* NULL for none */
};

struct lineage *lineage_read(const json_t *owner, const json_t *labels)
{
    struct lineage *lineage = memory_allocate(sizeof *lineage);
    const char *version = tree_string(owner, "apiVersion");
    *lineage = (struct lineage){
        text_copy_part(version, strcspn(version, "/")), text_copy(tree_string(owner, "kind")),
        text_copy(tree_string(owner, "name")), served_pods_name_labels(labels)};
    return lineage;
}

void lineage_destroy(struct lineage *lineage)
{
    if (!lineage)
        return;
    free(lineage->owner_group);
    free(lineage->owner_kind);
    free(lineage->owner_name);
    json_decref(lineage->name_labels);
    free(lineage);
}

/* True for STEM-WORD, where the word is a hash or random. */
static bool is_generated_from(const char *name, const char *stem)
{
    const char *dash = strrchr(name, '-');
    return dash && text_starts_with(name, stem) && (size_t)(dash - name) == strlen(stem);
}

static bool may_be_cluster_of(const char *cluster, const char *ray_job)
{
    SCOPED_FREE char *older_stem = text_format("%s-raycluster", ray_job);
    return strlen(cluster) >= LONGEST_RAY_CLUSTER_NAME || is_generated_from(cluster, ray_job) ||
           is_generated_from(cluster, older_stem);
}

bool lineage_is_foreign(const struct lineage *lineage, const json_t *job)
{
    const struct adapter *adapter = adapter_of(job);
    const char *name = tree_string(job, "name");
    const char *kind = lineage->owner_kind, *owner = lineage->owner_name;
    if (!adapter || !*kind)
        return false;
    if (text_equal(kind, adapter->kind.kind) &&
        text_equal(lineage->owner_group, adapter->kind.group))
        return !text_equal(owner, name);
    if (adapter == &deployment_adapter && text_equal(kind, "ReplicaSet"))
        return strlen(owner) < LONGEST_REPLICA_SET_NAME && !is_generated_from(owner, name);
    if (adapter == &ray_job_adapter && text_equal(kind, "RayCluster"))
        return !may_be_cluster_of(owner, name);
    if (adapter == &ray_job_adapter && text_equal(kind, "Job"))
        return !text_equal(owner, name);
    return !served_pods_may_have(adapter, name, lineage->name_labels);
}
