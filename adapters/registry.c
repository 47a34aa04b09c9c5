/* Which kinds are jobs. */
#include "adapters/kind.h"
#include "common/text.h"

static const struct adapter *const built_in[] = {
    &pytorch_job_adapter, &batch_job_adapter, &tf_job_adapter,  &xgboost_job_adapter,
    &paddle_job_adapter,  &jax_job_adapter,   &mpi_job_adapter,
};

size_t adapter_count(void)
{
    return COUNT_OF(built_in);
}

const struct adapter *adapter_at(size_t index)
{
    return index < COUNT_OF(built_in) ? built_in[index] : NULL;
}

const struct adapter *adapter_find(const char *api_version, const char *kind)
{
    for (size_t index = 0; index < adapter_count(); index++) {
        const struct adapter *adapter = adapter_at(index);
        if (text_equal(adapter->kind.kind, kind) &&
            text_equal(adapter->kind.api_version, api_version))
            return adapter;
    }
    return NULL;
}

const struct adapter *adapter_of(const json_t *object)
{
    return adapter_find(tree_string(object, "apiVersion"), tree_string(object, "kind"));
}
