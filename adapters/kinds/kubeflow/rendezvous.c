#include "adapters/kinds/kubeflow/rendezvous.h"

#include <string.h>

#include "adapters/kinds/kubeflow/kubeflow.h"
#include "common/base/text.h"

/* With these two, the torchrun at the endpoint serves the store. Any other backend, such as etcd,
 * is a server of its own. */
static bool is_served_by_torchrun(const json_t *policy)
{
    const char *backend = tree_string(policy, "rdzvBackend");
    const json_t *store = tree_find(tree_get(policy, "rdzvConf"), "key", "store_type");
    return (!*backend || text_equal(backend, "c10d") || text_equal(backend, "static")) &&
           !tree_is_true(policy, "standalone") && !text_equal(tree_string(store, "value"), "file");
}

/* torchrun's flags win over the variables that the operator sets. */
static bool may_meet_elsewhere(const struct pod_set *set, const char *host)
{
    const json_t *container = pod_set_main_container(set);
    json_auto_t *words =
        json_pack("[O?O?]", tree_get(container, "command"), tree_get(container, "args"));
    SCOPED_FREE char *line = tree_dump(words);
    bool names_endpoint = strstr(line, "--rdzv-endpoint") || strstr(line, "--rdzv_endpoint");
    return strstr(line, "--standalone") ||
           (names_endpoint && !strstr(line, "PET_RDZV_ENDPOINT") && !strstr(line, host));
}

/* Each pod has a Service of its own name, which may be followed by a domain. */
char *rendezvous_find_host(const struct adapter *adapter, const json_t *job,
                           const struct pod_set *set)
{
    const json_t *policy = tree_get(job, "spec", "elasticPolicy");
    if (adapter != &pytorch_job_adapter || !policy || !is_served_by_torchrun(policy))
        return NULL;
    const char *name = tree_string(job, "metadata", "name");
    const char *given = tree_string(policy, "rdzvHost");
    SCOPED_FREE char *host =
        *given ? text_copy_part(given, strcspn(given, ".")) : text_format("%s-worker-0", name);
    SCOPED_FREE char *stem = text_format("%s-%s-", name, set->name);
    int64_t index;
    bool is_of_set = text_starts_with(host, stem) && text_to_integer(host + strlen(stem), &index) &&
                     index >= 0 && index < set->count;
    return is_of_set && !may_meet_elsewhere(set, host) ? TAKE(host) : NULL;
}
