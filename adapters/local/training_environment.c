#include "adapters/local/training_environment.h"

#include <inttypes.h>

#include "adapters/kinds/kubeflow/kubeflow.h"
#include "adapters/kinds/kubeflow/torchrun.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"

static void set_rendezvous(const struct training_rank *rank, const json_t *policy,
                           json_t *container)
{
    struct kubeflow_range range = kubeflow_elastic_range(policy, rank->total - rank->has_leader);
    const char *backend = tree_string(policy, "rdzvBackend");
    pod_template_set_variable(container, "PET_NNODES", "%" PRId64 ":%" PRId64, range.least,
                              range.most);
    pod_template_set_variable(container, "PET_RDZV_BACKEND", "%s", *backend ? backend : "c10d");
    /* Any backend but c10d is a server of its own, which is where the job says. */
    bool is_c10d = !*backend || text_equal(backend, "c10d");
    if (!is_c10d && *tree_string(policy, "rdzvHost"))
        pod_template_set_variable(container, "PET_RDZV_ENDPOINT", "%s:%" PRId64,
                                  tree_string(policy, "rdzvHost"),
                                  tree_integer(policy, rank->run->port, "rdzvPort"));
    else
        pod_template_set_variable(container, "PET_RDZV_ENDPOINT", "%s:%d", rank->run->address,
                                  rank->run->port);
    if (tree_get(policy, "maxRestarts"))
        pod_template_set_variable(container, "PET_MAX_RESTARTS", "%" PRId64,
                                  tree_integer(policy, 0, "maxRestarts"));
    if (tree_get(policy, "rdzvId"))
        pod_template_set_variable(container, "PET_RDZV_ID", "%s", tree_string(policy, "rdzvId"));
    SCOPED(buffer_release) struct buffer settings = {0};
    TREE_EACH_ITEM (setting, tree_get(policy, "rdzvConf"))
        buffer_format(&settings, "%s%s=%s", setting_index ? "," : "", tree_string(setting, "key"),
                      tree_string(setting, "value"));
    /* Every pod has the endpoint's address, so any could take the rendezvous with it in a shrink.
     * The first worker has it on Kubernetes, and is the last to go. */
    if (is_c10d && !tree_is_true(policy, "standalone"))
        buffer_format(&settings, "%sis_host=%d", settings.length ? "," : "",
                      rank->rank == rank->has_leader);
    if (settings.length)
        pod_template_set_variable(container, "PET_RDZV_CONF", "%s", buffer_text(&settings));
    if (tree_is_true(policy, "standalone"))
        pod_template_set_variable(container, "PET_STANDALONE", "%s", "");
}

static void set_master(const struct training_rank *rank, int64_t world_size, json_t *container)
{
    pod_template_set_variable(container, "MASTER_ADDR", "%s", rank->run->address);
    pod_template_set_variable(container, "MASTER_PORT", "%d", rank->run->port);
    pod_template_set_variable(container, "WORLD_SIZE", "%" PRId64, world_size);
    pod_template_set_variable(container, "RANK", "%" PRId64, rank->rank);
}

static void set_pytorch_environment(const struct training_rank *rank, json_t *container)
{
    const json_t *policy = tree_get(rank->job, "spec", "elasticPolicy");
    const char *per_node = tree_string(rank->job, "spec", "nprocPerNode");
    if (rank->has_leader) {
        int64_t processes;
        if (!text_to_integer(per_node, &processes) || processes < 1 || processes > INT32_MAX)
            processes = 1;
        set_master(rank, rank->total * processes, container);
        pod_template_set_variable(container, "PET_MASTER_ADDR", "%s", rank->run->address);
        pod_template_set_variable(container, "PET_MASTER_PORT", "%d", rank->run->port);
        pod_template_set_variable(container, "PET_NODE_RANK", "%" PRId64, rank->rank);
    }
    const json_t *elastic_processes = tree_get(policy, "nProcPerNode");
    torchrun_set_processes(elastic_processes ? elastic_processes
                                             : tree_get(rank->job, "spec", "nprocPerNode"),
                           container);
    if (policy)
        set_rendezvous(rank, policy, container);
    else
        pod_template_set_variable(container, "PET_NNODES", "%" PRId64, rank->total);
}

static void set_xgboost_environment(const struct training_rank *rank, json_t *container)
{
    set_master(rank, rank->total, container);
}

static void set_jax_environment(const struct training_rank *rank, json_t *container)
{
    pod_template_set_variable(container, "COORDINATOR_ADDRESS", "%s", rank->run->address);
    pod_template_set_variable(container, "COORDINATOR_PORT", "%d", rank->run->port);
    pod_template_set_variable(container, "NUM_PROCESSES", "%" PRId64, rank->total);
    pod_template_set_variable(container, "PROCESS_ID", "%" PRId64, rank->rank);
}

training_environment *training_environment_of(const struct adapter *adapter)
{
    if (adapter == &pytorch_job_adapter)
        return set_pytorch_environment;
    if (adapter == &xgboost_job_adapter)
        return set_xgboost_environment;
    return adapter == &jax_job_adapter ? set_jax_environment : NULL;
}
