#include "adapters/kinds/kubeflow/torchrun.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "adapters/pod_sets.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"

#define PROCESSES_VARIABLE "PET_NPROC_PER_NODE"

struct allowance {
    int64_t cores; /* at least 1 */
    int64_t gpus;
    bool has_gpu_resource; /* also one that is not counted in whole devices, such as their memory */
};

static struct allowance read_allowance(const json_t *container)
{
    json_auto_t *amounts = json_object();
    json_object_update(amounts, tree_get(container, "resources", "limits"));
    json_object_update(amounts, tree_get(container, "resources", "requests"));
    int64_t millicores = amounts_get(amounts, "cpu");
    struct allowance allowance = {.cores = MAX(1, millicores / 1000 + (millicores % 1000 > 0))};
    TREE_EACH_MEMBER (resource, value, amounts) {
        int64_t amount = quantity_amount(resource, value);
        if (text_ends_with(resource, "/gpu"))
            allowance.gpus = MAX(allowance.gpus, amount);
        if (amount > 0 && (strcasestr(resource, "gpu") || strstr(resource, "/mig-")))
            allowance.has_gpu_resource = true;
    }
    return allowance;
}

void torchrun_set_processes(const json_t *setting, json_t *container)
{
    const char *word = text_is_empty(json_string_value(setting)) ? "auto" : tree_as_string(setting);
    struct allowance allowance = read_allowance(container);
    bool automatic = text_equal(word, "auto");
    int64_t count = 0;
    if (json_is_integer(setting))
        count = json_integer_value(setting);
    else if (text_equal(word, "cpu") || (automatic && !allowance.has_gpu_resource))
        count = allowance.cores;
    else if (text_equal(word, "gpu") || automatic)
        count = allowance.gpus;
    if (count > 0)
        pod_template_set_variable(container, PROCESSES_VARIABLE, "%" PRId64, count);
    else
        pod_template_set_variable(container, PROCESSES_VARIABLE, "%s", word);
}

static bool runs_torchrun(const json_t *container)
{
    const char *const lists[] = {"command", "args"};
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        TREE_EACH_ITEM (word, tree_get(container, lists[index]))
            if (strstr(tree_as_string(word), "torchrun") ||
                strstr(tree_as_string(word), "torch.distributed.run"))
                return true;
    return false;
}

/* The operator multiplies WORLD_SIZE by the number. A program that is one rank in itself would then
 * wait for peers that never come, so more than 1 is written only where torchrun is seen. */
void torchrun_limit_pytorch_job(json_t *job, const struct pod_sets *sets)
{
    if (tree_get(job, "spec", "nprocPerNode") ||
        tree_get(job, "spec", "elasticPolicy", "nProcPerNode"))
        return;
    int64_t cores = 0;
    POD_SETS_EACH (set, sets) {
        const json_t *container = pod_set_main_container(set);
        struct allowance allowance = read_allowance(container);
        if (allowance.has_gpu_resource || (cores > 0 && cores != allowance.cores) ||
            (allowance.cores > 1 && !runs_torchrun(container)))
            return;
        cores = allowance.cores;
    }
    if (cores > 0)
        tree_set(job, json_sprintf("%" PRId64, cores), "spec", "nprocPerNode");
}
