/* Plays Kubeflow Trainer's controller, whose jobs run as JobSets. */
#include <inttypes.h>

#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/kubeflow/torchrun.h"
#include "adapters/kinds/trainer/train_job.h"
#include "adapters/local/controllers.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"
#include "common/model/marks.h"

static void set_torch_environment(const json_t *mirror, const json_t *torch,
                                  const struct pod_set *set, const struct adapter_run *run,
                                  json_t *pod)
{
    json_t *container = tree_find(tree_get(pod, "spec", "containers"), "name", TRAINER_CONTAINER);
    if (!container || !text_equal(tree_string(pod, "metadata", "labels", LABEL_POD_SET), set->name))
        return;
    const json_t *processes = tree_get(mirror, "spec", "trainer", "numProcPerNode");
    torchrun_set_processes(processes ? processes : tree_get(torch, "numProcPerNode"), container);
    pod_template_set_variable(container, "PET_NNODES", "%" PRId64, set->count);
    pod_template_set_variable(container, "PET_NODE_RANK", "%s",
                              tree_string(pod, "metadata", "annotations", BATCH_JOB_INDEX));
    pod_template_set_variable(container, "PET_MASTER_ADDR", "%s", run->address);
    pod_template_set_variable(container, "PET_MASTER_PORT", "%d", run->port);
}

int trainer_controller_step(const struct adapter *adapter, const json_t *mirror,
                            const struct adapter_run *run, struct adapter_step *step,
                            struct error *error)
{
    json_auto_t *runtime = train_runtime_render(mirror, NULL, error);
    if (!runtime)
        return -1;
    const json_t *policy = tree_get(runtime, "spec", "mlPolicy");
    TREE_EACH_MEMBER (framework, unused, policy)
        if (!text_equal(framework, "numNodes") && !text_equal(framework, "torch"))
            return error_set(error, ERROR_INVALID,
                             "a runtime with mlPolicy.%s runs only on Kubernetes", framework);
    if (job_set_play(adapter, mirror, tree_get(runtime, "spec", "template", "spec"), run, step,
                     error) < 0)
        return -1;
    struct pod_sets sets = {0};
    train_runtime_list_pod_sets(adapter, runtime, &sets);
    const struct pod_set *nodes = train_runtime_find_step(&sets, "trainer");
    if (nodes && tree_get(policy, "torch") && tree_get(mirror, "spec", "trainer"))
        for (size_t index = 0; index < step->create_count; index++)
            set_torch_environment(mirror, tree_get(policy, "torch"), nodes, run,
                                  step->create[index]);
    return 0;
}
