#include "adapters/placement_notes.h"

#include <stdlib.h>

#include "adapters/workload.h"
#include "common/base/text.h"

static void add_notes(const struct adapter *adapter, const json_t *mirror,
                      const struct pod_set *set, struct pod_set_placement *placed)
{
    const struct adapter_operations *operations = adapter->operations;
    placed->completions = operations->pods_wanted ? set->completions : 0;
    free(placed->essential_pod);
    placed->essential_pod =
        operations->essential_pod ? operations->essential_pod(adapter, mirror, set) : NULL;
}

void adapter_add_placement_notes(const struct adapter *adapter, const json_t *mirror,
                                 struct placement *placement)
{
    if (!adapter->operations->pods_wanted && !adapter->operations->essential_pod)
        return;
    struct pod_sets sets;
    struct error ignored;
    json_auto_t *workload = workload_read(adapter, mirror, NULL, &sets, &ignored);
    if (!workload)
        return;
    POD_SETS_EACH (set, &sets)
        for (size_t index = 0; index < placement->pod_set_count; index++)
            if (text_equal(placement->pod_sets[index].name, set->name))
                add_notes(adapter, mirror, set, &placement->pod_sets[index]);
}
