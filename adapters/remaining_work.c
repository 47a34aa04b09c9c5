#include "adapters/remaining_work.h"

#include "adapters/kind.h"

int64_t adapter_pods_wanted(const struct adapter *adapter, const json_t *status,
                            const struct pod_set_placement *set)
{
    const struct adapter_operations *operations = adapter->operations;
    return operations->pods_wanted && set->completions > 0
               ? operations->pods_wanted(adapter, status, set)
               : INT64_MAX;
}
