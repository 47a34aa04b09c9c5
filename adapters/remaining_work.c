#include "adapters/remaining_work.h"

#include "adapters/workload.h"
#include "common/base/text.h"

void adapter_note_completions(const struct adapter *adapter, const json_t *mirror,
                              struct placement *placement)
{
    if (!adapter->operations->pods_wanted)
        return;
    struct pod_sets sets;
    struct error ignored;
    json_auto_t *workload = workload_read(adapter, mirror, NULL, &sets, &ignored);
    if (!workload)
        return;
    POD_SETS_EACH (set, &sets)
        for (size_t index = 0; index < placement->pod_set_count; index++)
            if (text_equal(placement->pod_sets[index].name, set->name))
                placement->pod_sets[index].completions = set->completions;
}

int64_t adapter_pods_wanted(const struct adapter *adapter, const json_t *status,
                            const struct pod_set_placement *set)
{
    const struct adapter_operations *operations = adapter->operations;
    return operations->pods_wanted && set->completions > 0
               ? operations->pods_wanted(adapter, status, set)
               : INT64_MAX;
}
